package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"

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
		s.call(name, args, replying(stdout))}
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

// call is an op that calls an MCP tool, whose structured content must pass want.
func (s *system) call(tool string, args object, want check) op {
	return s.rpc("tools/call", object{"name": tool, "arguments": args}, whole(func(answer []byte) error {
		if _, data, isEvent := bytes.Cut(answer, []byte("\ndata: ")); isEvent {
			answer = data
		}
		var message struct {
			Result struct {
				IsError           bool
				StructuredContent json.RawMessage
			}
		}
		if err := json.Unmarshal(answer, &message); err != nil || message.Result.IsError ||
			message.Result.StructuredContent == nil {
			return fmt.Errorf("the call failed: %.300q", answer)
		}
		return want(bytes.NewReader(message.Result.StructuredContent))
	}))
}

func (s *system) rpc(method string, params object, want check) op {
	return s.agent.request("POST", "/mcp", encode(object{
		"jsonrpc": "2.0",
		"id":      1,
		"method":  method,
		"params":  params,
	}), want)
}
