package yamledit

import (
	"slices"

	"wardgate/internal/conffile"
)

// AddVariable returns dotenv text with one more line. The value must need no quotes.
func AddVariable(text, name, value string) string {
	return terminated(text) + name + "=" + value + newlineOf(text)
}

// RemoveVariable returns dotenv text without the lines that set name.
func RemoveVariable(text, name string) string {
	for _, entry := range slices.Backward(conffile.ParseEnv(text)) {
		if entry.Name == name {
			text = text[:entry.Start] + text[entry.End:]
		}
	}
	return text
}
