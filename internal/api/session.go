package api

import "slices"

// SessionHeader names the shell session of an MCP client whose protocol has no session of its own.
const SessionHeader = "Wardgate-Session"

// FollowsSession reports whether the tool starts in the directory of a DirSession. A template starts where its
// author expects it to.
func FollowsSession(name string) bool {
	tool, _ := FindTool(name)
	return name != ToolRun && slices.ContainsFunc(tool.Params, func(p Param) bool { return p.Name == "cwd" })
}
