package broker

import (
	"net/http"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/scan"
	"wardgate/policy"
)

const (
	defaultHistory = 20
	maxHistory     = 1000
)

func (b *Broker) listConclaves(w http.ResponseWriter, r *http.Request, caller gate.Caller) error {
	return httpio.JSON(w, http.StatusOK, map[string]any{"conclaves": b.gate.Offers(r.Context(), caller.Agent)})
}

func (b *Broker) listEndpoints(w http.ResponseWriter, _ *http.Request, caller gate.Caller) error {
	return httpio.JSON(w, http.StatusOK, map[string]any{"endpoints": b.gate.Endpoints(caller.Agent)})
}

// history lists the caller's own actions. One whose end is not on record shows by its start.
func (b *Broker) history(w http.ResponseWriter, r *http.Request, caller gate.Caller) error {
	limit, err := httpio.Number(r, "limit", defaultHistory, 1, maxHistory)
	if err != nil {
		return err
	}
	release, err := b.gate.ReserveForRecords(r.Context(), caller.Agent)
	if err != nil {
		return err
	}
	defer release()
	filter := audit.Filter{
		Agent:     caller.Agent,
		Phases:    []audit.Phase{audit.Start, audit.End, audit.Refused},
		Current:   []audit.Phase{audit.Start},
		NoTraffic: true, // one install makes thousands
		Limit:     limit,
	}
	return httpio.JSONEach(w, "history", func(add func(any) error) error {
		return b.audit.Each(r.Context(), filter, func(record *audit.Record) error { return add(record) })
	})
}

// screen scores a text against the caller's own threshold.
func (b *Broker) screen(w http.ResponseWriter, r *http.Request, caller gate.Caller) error {
	score, _, err := scan.Score(http.MaxBytesReader(w, r.Body, api.MaxInput))
	if err != nil {
		return api.Usage.Errorf("cannot read the text, which may be 1 GiB at most: %v", err)
	}
	options := b.gate.Config().Agent(caller.Agent).Scan
	threshold := options.Threshold
	if !options.Screen {
		threshold, _ = policy.Balanced.Screen()
	}
	return httpio.JSON(w, http.StatusOK, api.Screen{Score: score, Flagged: scan.Flags(score, threshold)})
}
