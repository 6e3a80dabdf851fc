package yamledit

import (
	"regexp"
	"strings"

	"github.com/joho/godotenv"
)

// AddVariable returns dotenv text with one more line. The value must need no quotes.
func AddVariable(text, name, value string) string {
	return terminated(text) + name + "=" + value + newlineOf(text)
}

// RemoveVariable returns dotenv text without the lines that set name.
func RemoveVariable(text, name string) string {
	var kept strings.Builder
	for _, line := range regexp.MustCompile(`[^\r\n]*(\r\n?|\n|$)`).FindAllString(text, -1) {
		vars, _ := godotenv.Unmarshal(line) // a line that does not parse alone is part of a longer value
		if _, sets := vars[name]; !sets {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
