package gate

import "reflect"

// size estimates the memory that a plan takes until its action ends. That includes its copies as JSON:
// for the daemon, the record and an approval.
func (p *planned) size() int64 {
	const copies = 3
	size := sizeBehind(reflect.ValueOf(&p.decision))
	if w, ok := p.work.(*conclaveWork); ok {
		size += sizeBehind(reflect.ValueOf(w.plan))
	}
	return copies * size
}

// sizeBehind is how many bytes v points to. It follows exported fields alone, which hold no cycle in a value
// that can be encoded as JSON.
func sizeBehind(v reflect.Value) (size int64) {
	switch v.Kind() {
	case reflect.String:
		return int64(v.Len())
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return int64(v.Elem().Type().Size()) + sizeBehind(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			size += int64(v.Type().Elem().Size()) + sizeBehind(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				size += sizeBehind(field)
			}
		}
	}
	return size
}
