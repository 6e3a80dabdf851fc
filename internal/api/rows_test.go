package api

import "testing"

func TestRowsMustBeAnArray(t *testing.T) {
	tool, _ := FindTool(ToolSpreadsheet)
	for rows, valid := range map[string]bool{` [[1]]`: true, `null`: false, `"text"`: false, `7`: false, `{"a": 1}`: false} {
		if _, err := tool.Decode([]byte(`{"path": "a.csv", "rows":` + rows + `}`)); (err == nil) != valid {
			t.Errorf("rows %s: %v", rows, err)
		}
	}
}
