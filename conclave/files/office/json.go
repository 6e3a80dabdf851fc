package office

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonReader reads an array of rows token by token, which keeps the order of keys and every digit.
type jsonReader struct {
	*jsontext.Decoder
	sheet
	columnOf map[string]int
}

func parseJSON(text string) (*sheet, error) {
	r := &jsonReader{Decoder: jsontext.NewDecoder(strings.NewReader(text)), columnOf: map[string]int{}}
	err := r.readRows()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("line %d: not valid JSON: %w (if this is CSV, put its first cell in quotes)",
			lineAt(text, int(syntax.ByteOffset)), syntax.Err)
	}
	return &r.sheet, err
}

func (r *jsonReader) readRows() error {
	if r.PeekKind() != '[' {
		return errors.New("JSON content must be one array of rows: put [ ] around the objects and commas between them")
	}
	err := r.each(func(i int) error {
		if err := r.readRow(); err != nil {
			return fmt.Errorf("row %d: %w", i+1, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := r.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("JSON content must be one array of rows, and there is more text after its end")
	}
	return nil
}

// each calls read for every element of the array, or member of the object, that comes next.
func (r *jsonReader) each(read func(i int) error) error {
	if _, err := r.ReadToken(); err != nil {
		return err
	}
	for i := 0; r.PeekKind() != ']' && r.PeekKind() != '}'; i++ {
		if err := read(i); err != nil {
			return err
		}
	}
	_, err := r.ReadToken()
	return err
}

func (r *jsonReader) readRow() error {
	kind := r.PeekKind()
	if kind != '[' && kind != '{' {
		if err := r.SkipValue(); err != nil {
			return err
		}
		return errors.New("a row must be an array or an object")
	}
	if len(r.rows) == 0 && kind == '{' {
		r.rows = [][]cell{nil} // readKey fills this header row
		r.header = true
	}
	if r.header != (kind == '{') {
		return errors.New("the rows must be all arrays or all objects")
	}
	row := make([]cell, 0, r.columns)
	err := r.each(func(column int) (err error) {
		if r.header {
			if column, err = r.readKey(); err != nil {
				return err
			}
		}
		if column >= MaxColumns {
			return errTooWide
		}
		for len(row) <= column {
			row = append(row, cell{})
		}
		row[column], err = r.readCell()
		return err
	})
	if err != nil {
		return err
	}
	return r.add(row)
}

// readKey returns the column of the next key. A new key gets a new column.
func (r *jsonReader) readKey() (int, error) {
	token, err := r.ReadToken()
	if err != nil {
		return 0, err
	}
	key := token.String()
	if column, ok := r.columnOf[key]; ok {
		return column, nil
	}
	column := len(r.columnOf)
	r.columnOf[key] = column
	r.rows[0] = append(r.rows[0], cell{text: key})
	return column, checkCell(key)
}

func (r *jsonReader) readCell() (cell, error) {
	if kind := r.PeekKind(); kind == '[' || kind == '{' {
		value, err := r.ReadValue()
		if err != nil {
			return cell{}, err
		}
		value = value.Clone()
		err = value.Compact()
		return cell{text: string(value)}, err
	}
	token, err := r.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return cell{}, err
	}
	c := cell{text: token.String()}
	switch kind := token.Kind(); {
	case kind == 't' || kind == 'f':
		c.kind = boolCell
	case kind == '0' && (isPlainNumber(c.text) || isScientific(c.text)):
		c.kind = numberCell
	}
	return c, nil
}

// isScientific reports whether a JSON number has an exponent, and fits a spreadsheet's numbers.
func isScientific(number string) bool {
	const maxExponent = 280 // with any plain mantissa, short of where a float64 ends
	mantissa, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	power, err := strconv.Atoi(exponent)
	return err == nil && -maxExponent <= power && power <= maxExponent && isPlainNumber(mantissa)
}
