package policy

func isShell(name string) bool { return name == "sh" || name == "bash" }
