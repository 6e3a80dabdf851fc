package api

// The tools. Every action is a call of one of them.
const (
	ToolExec          = "shell_execute"
	ToolRun           = "run_template"
	ToolRead          = "file_read"
	ToolWrite         = "file_write"
	ToolEdit          = "file_edit"
	ToolList          = "list_directory"
	ToolSpreadsheet   = "create_spreadsheet"
	ToolDocument      = "create_document"
	ToolRequestAccess = "request_folder_access"
	ToolCLIs          = "list_clis"
	ToolHTTP          = "http_request"
)
