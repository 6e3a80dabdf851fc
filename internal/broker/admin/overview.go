package admin

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"wardgate/internal/broker/gateway"
	"wardgate/internal/broker/httpio"
	"wardgate/internal/broker/store"
	"wardgate/internal/version"
	"wardgate/policy"
)

// tokenAgentsSince is how far back the log is read for agents that have a token, which nothing else lists.
const tokenAgentsSince = 24 * time.Hour

// loaded sums up the config in force, and what is connected.
type loaded struct {
	Version    string   `json:"version"`
	PolicyHash string   `json:"policy_hash"`
	Flags      []string `json:"flags,omitempty"` // those that weaken a check
	Agents     int      `json:"agents"`          // in the config
	Endpoints  int      `json:"endpoints"`
	Conclaves  int      `json:"conclaves"`
	Connected  int      `json:"conclaves_connected"`
}

func (a *API) loaded(ctx context.Context) *loaded {
	cfg := a.Gate.Config()
	l := &loaded{
		Version:    version.String(),
		PolicyHash: cfg.Hash,
		Flags:      a.Marks,
		Agents:     len(cfg.Agents),
		Endpoints:  len(cfg.Endpoints),
	}
	l.Conclaves, l.Connected = a.Gate.CountConclaves(ctx)
	return l
}

// agentState is an agent that is listed, paired, locked or tainted, or has lately come with a token.
type agentState struct {
	ID     string       `json:"id"`
	Tier   policy.Tier  `json:"tier"`
	Paired bool         `json:"paired,omitempty"`
	Lock   *store.Lock  `json:"lock,omitempty"`
	Taint  *store.Taint `json:"taint,omitempty"`
}

func (a *API) agents(ctx context.Context) ([]*agentState, error) {
	cfg, byID := a.Gate.Config(), map[string]*agentState{}
	agent := func(id string) *agentState {
		if byID[id] == nil {
			byID[id] = &agentState{ID: id, Tier: cfg.Agent(id).Tier}
		}
		return byID[id]
	}
	for id := range cfg.Agents {
		agent(id)
	}
	if cfg.Server.JWT != nil {
		seen, err := a.Audit.Agents(ctx, a.Now().Add(-tokenAgentsSince))
		if err != nil {
			return nil, err
		}
		for id := range seen {
			agent(id)
		}
	}
	identities, err := a.Store.Identities(ctx)
	if err != nil {
		return nil, err
	}
	for _, identity := range identities {
		if identity.Kind == store.KindAgent {
			agent(identity.Name).Paired = true
		}
	}
	locks, err := a.Store.Locks(ctx)
	if err != nil {
		return nil, err
	}
	for _, lock := range locks {
		agent(lock.Agent).Lock = &lock
	}
	taints, err := a.Store.Taints(ctx)
	for _, taint := range taints {
		agent(taint.Agent).Taint = &taint
	}
	agents := []*agentState{}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		agents = append(agents, byID[id])
	}
	return agents, err
}

type endpointState struct {
	gateway.Info
	Agents []string `json:"agents"` // that may use it
}

func (a *API) overview(w http.ResponseWriter, r *http.Request) error {
	agents, err := a.agents(r.Context())
	if err != nil {
		return err
	}
	cfg, endpoints := a.Gate.Config(), []endpointState{}
	for _, name := range slices.Sorted(maps.Keys(cfg.Endpoints)) {
		endpoint := endpointState{cfg.Endpoints[name].Info(), []string{}}
		for _, agent := range agents {
			if cfg.Endpoints[name].Allows(agent.ID) && agent.Tier.Endpoints() {
				endpoint.Agents = append(endpoint.Agents, agent.ID)
			}
		}
		endpoints = append(endpoints, endpoint)
	}
	return httpio.JSON(w, http.StatusOK, struct {
		Loaded      *loaded         `json:"loaded"`
		Started     time.Time       `json:"started_at"`
		ConsoleExec bool            `json:"console_exec"`
		Tokens      bool            `json:"tokens"` // a token may bring an agent that is not among Agents
		Agents      []*agentState   `json:"agents"`
		Endpoints   []endpointState `json:"endpoints"`
	}{a.loaded(r.Context()), a.started, cfg.Server.ConsoleExec, cfg.Server.JWT != nil, agents, endpoints})
}
