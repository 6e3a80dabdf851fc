package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/store"
	"wardgate/internal/scan"
	"wardgate/policy"
	"wardgate/policy/paths"
)

// How long a folder grant lasts.
const (
	DefaultFolderGrant = time.Hour
	MaxFolderGrant     = 24 * time.Hour
)

func (w *conclaveWork) planTool(plan *planned) error {
	req := w.req
	switch {
	case req.Tool == api.ToolSearch || req.Tool == api.ToolFind:
		if err := checkSearch(req); err != nil {
			return err
		}
	case req.Path == "" && req.Tool != api.ToolList && req.Tool != api.ToolCLIs:
		return api.Usage.Errorf("%s needs a path", req.Tool)
	case req.Tool == api.ToolEdit && req.Old == "":
		return api.Usage.Errorf("the text to replace is empty; to write a whole file, use write")
	case time.Duration(req.Duration) > MaxFolderGrant:
		return api.Usage.Errorf("a folder can be asked for %v at most", MaxFolderGrant)
	}
	plan.decision = w.policy.DecideTool(req.Tool, req.Path, w.context)
	return nil
}

func (w *conclaveWork) folderPeriod() time.Duration {
	return cmp.Or(time.Duration(w.req.Duration), DefaultFolderGrant)
}

func (w *conclaveWork) access() string {
	if w.req.Write {
		return "read and write"
	}
	return "read"
}

func (w *conclaveWork) describeTool(view *approval.View) {
	view.Path = paths.Join(view.Dir, w.req.Path)
	view.Line = w.req.Tool + " " + view.Path
	switch w.req.Tool {
	case api.ToolEdit:
		view.Body = w.req.New
	case api.ToolSearch, api.ToolFind:
		view.Line += fmt.Sprintf(" (for %q)", w.req.Pattern)
	case api.ToolRequestAccess:
		view.Line += fmt.Sprintf(" (%s, for %v)", w.access(), w.folderPeriod())
		view.Purpose = w.req.Reason
	}
}

// preview shows the approver a write's diff, or where a folder really is. The action is then
// bound to what was found.
func (w *conclaveWork) preview(ctx context.Context, t *task, view *approval.View) error {
	if w.context.Session {
		w.previewSession(ctx, t, view)
	}
	if class := api.ClassOf(w.req.Tool); class != api.ClassWrite && class != api.ClassAccess {
		return nil
	}
	call, err := w.send(ctx, t, true)
	if err != nil {
		return err
	}
	var output api.Collector
	defer t.releaseOutput()
	exit, err := call.attach(t, within(t.gathering(ctx), output.Stdout()), io.Discard)
	if err != nil {
		return err
	}
	if exit.Code != 0 {
		return api.Usage.Errorf("%s", exit.Message)
	}
	if w.req.Tool == api.ToolRequestAccess {
		if exit.Path != view.Path {
			view.Line += ", which is " + exit.Path
		}
		t.expect = exit.Path
		return nil
	}
	t.expect = exit.Digest
	if w.req.Tool == api.ToolWrite || w.req.Tool == api.ToolEdit {
		diff := output.Reply(api.Result{}).Stdout
		view.Diff, view.Partial = strings.Clone(diff[:min(len(diff), approval.MaxShown)]), len(diff) > approval.MaxShown
		// An agent can put any text in a secret file, so where the daemon has masked the diff, its own text is shown too.
		if !strings.Contains(diff, scan.DefaultReplacement) {
			view.Content, view.Body = view.Body, ""
		}
	}
	return nil
}

// grantFolder saves the grant for a folder, once the daemon has found it within its ceiling.
func (w *conclaveWork) grantFolder(ctx context.Context, t *task, call *daemonCall) error {
	exit, err := call.attach(t, io.Discard, io.Discard)
	if err != nil || exit.Code != 0 {
		return err
	}
	if t.expect != "" && exit.Path != t.expect {
		return api.Refused.Errorf("refused: %s no longer leads to the folder that was approved; ask again", w.req.Path)
	}
	grant := &store.Grant{Agent: t.caller.Agent, Scope: t.scope, Expires: t.gate.opts.Now().Add(w.folderPeriod()),
		Reason: t.mask(w.req.Reason), Match: policy.Grant{Folder: &policy.Folder{Path: exit.Path, Write: w.req.Write}}}
	if err := t.gate.opts.Store.AddGrants(ctx, grant); err != nil {
		return err
	}
	t.record.Grant = grant.ID
	until := grant.Expires.Format(time.RFC3339)
	_, err = fmt.Fprintf(t.out.Stdout(), "you may %s %s until %s\n", w.access(), exit.Path, until)
	return err
}

// listCLIs adds the policy's verdict to each program that the daemon reports.
func (w *conclaveWork) listCLIs(t *task, call *daemonCall, stdout, stderr io.Writer) error {
	var output api.Collector
	if exit, err := call.attach(t, output.Stdout(), stderr); err != nil || exit.Code != 0 {
		return err
	}
	var clis []api.CLI
	if err := json.Unmarshal([]byte(output.Reply(api.Result{}).Stdout), &clis); err != nil {
		return api.Failed.Errorf("the conclave's list of programs cannot be read: %v", err)
	}
	for i, cli := range clis {
		verdict := policy.Deny
		if !cli.Excluded {
			verdict = w.policy.DecideProgram(cli.Program, w.context)
		}
		clis[i].Policy = w.policy.Outcome(verdict, t.agent.Tier, approval.Immediate(t.approvers, false)).String()
	}
	return json.NewEncoder(stdout).Encode(clis)
}
