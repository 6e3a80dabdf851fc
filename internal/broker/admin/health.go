package admin

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
)

const maxPing = 2 * time.Second

// health tells anyone whether the broker can work, and the admin what it holds.
func (a *API) health(w http.ResponseWriter, r *http.Request) error {
	uptime := a.Now().Sub(a.started).Truncate(time.Second)
	reply := struct {
		Status  string `json:"status"`
		Uptime  string `json:"uptime"`
		Seconds int    `json:"uptime_seconds"`
		Error   string `json:"error,omitempty"`
		Disk    string `json:"disk,omitempty"` // low or full
		*loaded
	}{Status: "ok", Uptime: uptime.String(), Seconds: int(uptime.Seconds())}

	ctx, cancel := context.WithTimeout(r.Context(), maxPing)
	defer cancel()
	code, away := http.StatusOK, a.Store.Ping(ctx)
	disk := a.Store.Disk(ctx)
	if disk.Full {
		reply.Disk = "full"
	} else if disk.Low {
		reply.Disk, reply.Status = "low", "degraded"
	}
	if away != nil || disk.Full {
		code, reply.Status = http.StatusServiceUnavailable, "unavailable"
	}
	// An agent that sends its key along is not guessing.
	if _, err := a.Gate.Authenticate(ctx, httpio.Bearer(r)); err != nil {
		if who, _ := a.identify(r); who.may(store.RoleAdmin) { // one who is throttled gets what anyone gets
			reply.loaded = a.loaded(ctx)
			if problem := cmp.Or(away, disk.Problem()); problem != nil {
				reply.Error = problem.Error()
			}
		}
	}
	w.Header().Set("Cache-Control", "no-store")
	return httpio.JSON(w, code, reply)
}
