// Package yamledit adds and removes entries of YAML and dotenv text, and leaves every other line as it was.
//
// [Add] and [Remove] work on a list or map under a top-level key. One that is written
// inline, in brackets, is printed afresh. They do not know what the file means, so the
// caller loads the result before it saves it.
package yamledit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// block is a top-level key and its value, within the lines of a file.
type block struct {
	lines      []string // each with its line break
	newline    string
	key, value *yaml.Node // nil if the file lacks the key
	end        int        // the index of the line after the value's last
}

// Add returns text with entry, a list or map of one item, at the end of the value of key.
func Add(text, key string, entry any) (string, error) {
	b, err := find(text, key)
	if err != nil {
		return "", err
	}
	var item yaml.Node
	if err := item.Encode(entry); err != nil {
		return "", err
	}
	switch {
	case b.key == nil:
		return b.splice(b.end, b.end, 0, map[string]any{key: entry})
	case len(b.value.Content) == 0:
		b.key.LineComment += b.value.LineComment
		return b.reprint(&item)
	case b.value.Kind != item.Kind:
		return "", fmt.Errorf("%s cannot hold such an entry; make this change by hand", key)
	case b.value.Style&yaml.FlowStyle != 0:
		b.value.Content = append(b.value.Content, item.Content...)
		return b.reprint(b.value)
	}
	return b.splice(b.end, b.end, indentation(b.lines[b.start(0)]), entry)
}

// Remove returns text without an item of the value of key: one at an index of a list, or under a name in a map.
// Comments above the item stay.
func Remove(text, key string, item any) (string, error) {
	b, err := find(text, key)
	if err != nil {
		return "", err
	}
	i, width := b.index(item)
	switch {
	case i < 0:
		return "", fmt.Errorf("%v is not written out under %s; remove it by hand", item, key)
	case b.value.Style&yaml.FlowStyle != 0:
		b.value.Content = slices.Delete(b.value.Content, i, i+width)
		return b.reprint(b.value)
	}
	start, end := b.start(i), b.end
	if i+width < len(b.value.Content) {
		end = b.start(i + width)
	}
	return strings.Join(slices.Delete(b.lines, start, b.trim(start, end, indentation(b.lines[start]))), ""), nil
}

func find(text, key string) (*block, error) {
	// YAML counts these as line breaks too, so its line numbers would not be ours.
	if strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), "\r\u0085\u2028\u2029") {
		return nil, errors.New("the file has line breaks other than LF and CRLF; make this change by hand")
	}
	b := &block{lines: slices.Collect(strings.Lines(terminated(text))), newline: newlineOf(text)}
	b.end = len(b.lines)
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || len(document.Content) == 0 {
		return b, err
	}
	root := document.Content[0]
	if root.Style&yaml.FlowStyle != 0 || root.Kind == yaml.SequenceNode {
		return nil, errors.New("the whole file is a list or is written in braces; make this change by hand")
	}
	for i := 0; i < len(root.Content) && b.key == nil; i += 2 {
		if root.Content[i].Value != key {
			continue
		}
		b.key, b.value = root.Content[i], root.Content[i+1]
		if i+2 < len(root.Content) {
			b.end = root.Content[i+2].Line - 1
		}
	}
	if b.key == nil {
		return b, nil
	}
	if b.value.Kind == yaml.AliasNode {
		return nil, fmt.Errorf("%s is an alias; make this change by hand", key)
	}
	depth := len(text) // after an empty or inline value, no comment belongs to it
	if len(b.value.Content) > 0 && b.value.Style&yaml.FlowStyle == 0 {
		depth = indentation(b.lines[b.start(0)])
	}
	b.end = b.trim(b.key.Line-1, b.end, depth)
	return b, nil
}

// index returns where item is among the value's nodes, or -1, and how many nodes it takes.
func (b *block) index(item any) (i, width int) {
	if b.key == nil {
		return -1, 0
	}
	if i, ok := item.(int); ok && i < len(b.value.Content) {
		return i, 1
	}
	for i := 0; b.value.Kind == yaml.MappingNode && i < len(b.value.Content); i += 2 {
		if b.value.Content[i].Value == item {
			return i, 2
		}
	}
	return -1, 0
}

// start returns the index of the line on which the value's node i starts, with its dash if it has one.
func (b *block) start(i int) int {
	line := b.value.Content[i].Line - 1
	for b.value.Kind == yaml.SequenceNode && line > 0 && !strings.HasPrefix(strings.TrimSpace(b.lines[line]), "-") {
		line--
	}
	return line
}

// trim moves end back over blank lines, the marks that end a document, and comments indented no deeper than depth.
func (b *block) trim(start, end, depth int) int {
	for ; end > start+1; end-- {
		line := b.lines[end-1]
		text := strings.TrimSpace(line)
		outer := strings.HasPrefix(text, "#") && indentation(line) <= depth
		if text != "" && !outer && !strings.HasPrefix(line, "---") && !strings.HasPrefix(line, "...") {
			break
		}
	}
	return end
}

// reprint replaces the block's lines by its key and value. The comments around those lines are not among them.
func (b *block) reprint(value *yaml.Node) (string, error) {
	b.key.HeadComment = ""
	b.key.FootComment = ""
	value.FootComment = ""
	return b.splice(b.key.Line-1, b.end, b.key.Column-1, &yaml.Node{
		Kind:    yaml.MappingNode,
		Content: []*yaml.Node{b.key, value},
	})
}

// splice replaces the lines from start up to end by value.
func (b *block) splice(start, end, indent int, value any) (string, error) {
	var printed strings.Builder
	encoder := yaml.NewEncoder(&printed)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(value), encoder.Close()); err != nil {
		return "", err
	}
	var lines []string
	for line := range strings.Lines(printed.String()) {
		lines = append(lines, strings.Repeat(" ", indent)+strings.TrimSuffix(line, "\n")+b.newline)
	}
	return strings.Join(slices.Replace(b.lines, start, end, lines...), ""), nil
}

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func newlineOf(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// terminated returns text with its last line ended.
func terminated(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + newlineOf(text)
}
