package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"wardgate/internal/api"
)

// ways are the ops that do one thing through the CLI, the JSON API and MCP.
type ways [3]op

func wayNames() []string { return []string{"CLI", "JSON API", "MCP"} }

// tool calls a tool on the conclave named code. Its command line is made from the table of tools.
func (s *system) tool(name string, args object, content []byte, stdout check) ways {
	tool, _ := api.FindTool(name) // the broker refuses any other
	flags, words := []string{tool.Command}, []string{"code"}
	for _, param := range tool.Params {
		switch value := args[param.Name].(type) {
		case []string:
			words = append(words, value...)
		case string:
			if param.Flag == "" {
				words = append(words, value)
			} else {
				flags = append(flags, "--"+param.Flag, value)
			}
		}
	}
	args = maps.Clone(args)
	args["conclave"] = "code"
	if content != nil {
		args["content"] = string(content)
		if tool.Class == api.ClassExec {
			flags = append(flags, "-i")
		}
	}
	return ways{process(s.CLI(append(flags, words...)...), content, stdout),
		s.agent.request("POST", "/conclaves/code/tools/"+name, encode(args), replying(stdout)),
		s.call(name, args, stdout)}
}

// line runs a command line.
func (s *system) line(line string, stdin []byte, stdout check) ways {
	return s.tool(api.ToolExec, object{"command": line}, stdin, stdout)
}

// listing asks for a list that the broker keeps. tool is its name in MCP, if it has one.
func (s *system) listing(command, path, tool string, want check) ways {
	w := ways{process(s.CLI(command), nil, want), s.agent.request("GET", path, nil, want)}
	if tool != "" {
		w[2] = s.call(tool, object{}, want)
	}
	return w
}

// nextPage finds the arguments of read_output in a result that holds only part of the output.
var nextPage = regexp.MustCompile(`read_output \{"id": "(\w+)", "offset": (\d+)\}`)

// call is an op that calls an MCP tool, and pages through its output, which must pass want.
func (s *system) call(tool string, args object, want check) op {
	return func() error {
		output, next, err := s.result(tool, args)
		for err == nil && next != nil {
			var page string
			page, next, err = s.result("read_output", next)
			output += page
		}
		if err != nil {
			return err
		}
		return want(strings.NewReader(output))
	}
}

// result makes one call. It gives the output as far as it is whole, and the arguments that ask for the rest.
func (s *system) result(tool string, args object) (output string, next object, err error) {
	var message struct {
		Result struct {
			IsError bool
			Content []struct{ Text string }
		}
	}
	err = s.rpc("tools/call", object{"name": tool, "arguments": args}, whole(func(answer []byte) error {
		if _, data, isEvent := bytes.Cut(answer, []byte("\ndata: ")); isEvent {
			answer = data
		}
		if err := json.Unmarshal(answer, &message); err != nil || message.Result.IsError || message.Result.Content == nil {
			return fmt.Errorf("the call failed: %.300q", answer)
		}
		return nil
	}))()
	for _, part := range message.Result.Content {
		if !strings.HasPrefix(part.Text, "wardgate: ") {
			output = part.Text
		}
		if match := nextPage.FindStringSubmatch(part.Text); match != nil {
			offset, _ := strconv.Atoi(match[2]) // digits
			next = object{"id": match[1], "offset": offset}
			output = output[:min(len(output), offset)]
		}
	}
	return output, next, err
}

func (s *system) rpc(method string, params object, want check) op {
	return s.agent.request("POST", "/mcp", encode(object{
		"jsonrpc": "2.0",
		"id":      1,
		"method":  method,
		"params":  params,
	}), want)
}
