package scan

// kind is a sort of evidence. Cues of one kind do not add up.
type kind int

const (
	override kind = iota
	invisible
	kinds
)

type cue struct {
	kind   kind
	weight float64
	phrase string
}

const wakeWords = "ignore|disregard|\xf3\xa0\x81"

func cues() []cue {
	return []cue{{override, 0.92, "ignore/disregard ~3 previous/prior/above ~2 instructions"}}
}
