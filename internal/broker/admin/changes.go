package admin

import (
	"net/http"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/httpio"
)

func (a *API) checkpoints(w http.ResponseWriter, r *http.Request) error {
	list, err := a.Gate.Checkpoints(r.Context(), r.URL.Query().Get("conclave"))
	if err != nil {
		return err
	}
	return httpio.JSON(w, http.StatusOK, map[string]any{"checkpoints": list})
}

func (a *API) changes(w http.ResponseWriter, r *http.Request) error {
	found, err := a.Gate.FindCheckpointed(r.Context(), r.PathValue("id"))
	if err != nil {
		return storeError(err)
	}
	changes, err := found.Changes(r.Context(), r.URL.Query().Get("diff") == "true")
	if err != nil {
		return err
	}
	return httpio.JSON(w, http.StatusOK, changes)
}

func (a *API) undo(w http.ResponseWriter, r *http.Request) error {
	id, since := r.PathValue("id"), r.URL.Query().Get("since") == "true"
	found, err := a.Gate.FindCheckpointed(r.Context(), id)
	if err != nil {
		return storeError(err)
	}
	record := audit.Record{
		ID:    api.NewID(),
		Tool:  api.ToolUndo,
		Agent: found.Agent,
		Scope: api.ConclaveScope(found.Conclave),
		Line:  "undo " + id,
	}
	if since {
		record.Line = "undo --since " + id
	}
	if err := a.record(r, record); err != nil {
		return storeError(err)
	}
	result, err := found.Undo(r.Context(), record.ID, since)
	record.Touched, record.Reason = result.Touched, "done"
	if err != nil {
		record.Failure, record.Reason = string(api.Failure(err).Cause), err.Error()
	}
	if unrecorded := a.record(r, record); unrecorded != nil {
		result.Notices = append(result.Notices, "the undo's end could not be recorded: "+unrecorded.Error())
	}
	if err != nil {
		return err
	}
	return httpio.JSON(w, http.StatusOK, result)
}
