package admin

import (
	"math"
	"net/http"
	"slices"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/wire"
)

const (
	defaultConclaves = 50
	maxConclaves     = 1000
)

// conclaveState is a conclave, with what its daemons say of themselves.
type conclaveState struct {
	Name        string      `json:"name"`
	Description string      `json:"description,omitempty"`
	Paired      bool        `json:"paired,omitempty"`
	Agents      []string    `json:"agents,omitempty"` // none: any agent may use it
	Daemons     int         `json:"daemons"`
	Running     int         `json:"running"`
	Daemon      *wire.Hello `json:"daemon,omitempty"`
	Offer       *gate.Offer `json:"offer,omitempty"`
}

func (a *API) conclaveState(conclave *config.Conclave) conclaveState {
	state := conclaveState{
		Name:        conclave.Name,
		Description: conclave.Description,
		Paired:      conclave.Paired,
		Agents:      conclave.Agents,
	}
	if info, online := a.Gate.Hub().Status(conclave.Name); online {
		state.Daemons = info.Daemons
		state.Running = info.Running
		state.Daemon = &info.Hello
	}
	return state
}

// conclaves lists a page of the conclaves whose name holds q.
func (a *API) conclaves(w http.ResponseWriter, r *http.Request) error {
	limit, err := httpio.Number(r, "limit", defaultConclaves, 1, maxConclaves)
	if err != nil {
		return err
	}
	offset, err := httpio.Number(r, "offset", 0, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	part := strings.ToLower(strings.TrimSpace(r.URL.Query().Get("q")))
	found := slices.DeleteFunc(a.Gate.Conclaves(r.Context()), func(c *config.Conclave) bool {
		return !strings.Contains(strings.ToLower(c.Name), part)
	})
	rest, page := found[min(offset, len(found)):], []conclaveState{}
	for _, conclave := range rest[:min(limit, len(rest))] {
		page = append(page, a.conclaveState(conclave))
	}
	return httpio.JSON(w, http.StatusOK, map[string]any{"conclaves": page, "total": len(found)})
}

// conclave describes one conclave, with what it offers to ?agent=, or else to the default tier.
func (a *API) conclave(w http.ResponseWriter, r *http.Request) error {
	all, name := a.Gate.Conclaves(r.Context()), r.PathValue("name")
	i := slices.IndexFunc(all, func(c *config.Conclave) bool { return c.Name == name })
	if i < 0 {
		return api.NoSuch.Errorf("there is no conclave %q", name)
	}
	state := a.conclaveState(all[i])
	state.Offer = new(a.Gate.Offer(all[i], a.Gate.Config().Agent(r.URL.Query().Get("agent"))))
	return httpio.JSON(w, http.StatusOK, state)
}

// installed lists the registry's programs on a conclave, with what becomes of each for ?agent=.
func (a *API) installed(w http.ResponseWriter, r *http.Request) error {
	agent := r.URL.Query().Get("agent")
	if err := a.checkAgent(r.Context(), agent); err != nil {
		return err
	}
	clis, err := a.Gate.Installed(r.Context(), a.caller(r, agent), r.PathValue("name"))
	if err != nil {
		return err
	}
	return httpio.JSON(w, http.StatusOK, map[string]any{"clis": clis})
}
