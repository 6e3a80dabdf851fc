package mcp

import (
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
)

// maxText is how much of each output the text of a result repeats from its structured content.
const maxText = 1 << 20

func failure(err error) *sdk.CallToolResult { return present(api.Reply{Result: api.Failure(err)}) }

// present gives a reply whole as structured content, and as text for a model to read:
// stdout by itself, then stderr, then what we have to say.
func present(reply api.Reply) *sdk.CallToolResult {
	reply.Notices = append(reply.Notices, translations(reply.Message)...)
	result := &sdk.CallToolResult{StructuredContent: &reply, IsError: reply.ExitCode != 0}
	var notes []string
	show := func(name, label string, output *string, exact []byte) {
		text := *output
		if exact != nil {
			notes = append(notes,
				fmt.Sprintf("%s is not UTF-8; its exact bytes are in the structured content, as %[1]s_base64", name))
		}
		if len(text) > maxText {
			notes = append(notes,
				fmt.Sprintf("this text holds only the first 1 MiB of %s; narrow it, or read the structured content", name))
			text = strings.ToValidUTF8(text[:maxText], "")
			if exact != nil {
				*output = "" // a third copy would pass the size of event that clients take
			}
		}
		if text != "" {
			result.Content = append(result.Content, &sdk.TextContent{Text: label + text})
		}
	}
	show("stdout", "", &reply.Stdout, reply.StdoutBase64)
	show("stderr", "stderr:\n", &reply.Stderr, reply.StderrBase64)

	if reply.Message != "" {
		notes = append(notes, reply.Message)
	}
	notes = append(notes, reply.Notices...)
	switch {
	case reply.Head != nil:
		notes = append(notes, fmt.Sprintf("status %d", reply.Head.Status))
	case reply.Decision != nil && reply.ExitCode == 0:
		notes = append(notes, "it would run")
	case reply.ExitCode != 0 || len(result.Content) == 0:
		notes = append(notes, fmt.Sprintf("exit code %d", reply.ExitCode))
	}
	if len(notes) > 0 {
		result.Content = append(result.Content, &sdk.TextContent{Text: "wardgate: " + strings.Join(notes, "\nwardgate: ")})
	}
	return result
}

// translations names the tool for each command of wardgate-cli that a message advises.
func translations(message string) (notices []string) {
	own := []api.Tool{{Name: toolConclaves, Command: "conclaves"}, {Name: toolEndpoints, Command: "endpoints"},
		{Name: toolResume, Command: "resume"}}
	for _, tool := range append(own, api.Tools()...) {
		if command := "wardgate-cli " + tool.Command; tool.Command != "" && strings.Contains(message, command+" ") {
			notices = append(notices, fmt.Sprintf("here, %s is the tool %s", command, tool.Name))
		}
	}
	return notices
}
