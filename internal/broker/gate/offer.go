package gate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"wardgate/internal/api"
	"wardgate/internal/broker/approval"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gateway"
	"wardgate/internal/broker/store"
	"wardgate/internal/wire"
	"wardgate/policy"
)

// Offer tells an agent what it can do on a conclave.
type Offer struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Status      string          `json:"status"` // connected or disconnected
	Workspace   string          `json:"workspace,omitempty"`
	Tools       []string        `json:"tools"`
	Commands    []TemplateOffer `json:"commands,omitempty"`
	Policy      policy.Summary  `json:"policy"`
}

// TemplateOffer describes a template.
type TemplateOffer struct {
	Name        string     `json:"name"`
	Description string     `json:"description,omitempty"`
	Usage       string     `json:"usage"`
	Args        []ArgOffer `json:"args,omitempty"`
}

// ArgOffer describes a template's argument. Its keys have capitals, as the clients of the AGPL Wardgate expect.
type ArgOffer struct {
	Name, Description, Type string
	AllowedPaths            []string
	Default                 *string  `json:",omitempty"`
	Pattern                 string   `json:",omitempty"`
	Enum                    []string `json:",omitempty"`
	AllowOptions            bool     `json:",omitempty"`
}

// Offers lists the conclaves that an agent may use, by name.
func (g *Gate) Offers(ctx context.Context, agentID string) []Offer {
	agent := g.Config().Agent(agentID)
	offers := []Offer{}
	for _, conclave := range g.Conclaves(ctx) {
		if conclave.Agents.Admits(agentID) {
			offers = append(offers, g.Offer(conclave, agent))
		}
	}
	return offers
}

// Offer describes one conclave to one agent.
func (g *Gate) Offer(conclave *config.Conclave, agent *config.Agent) Offer {
	agent = g.opts.Flags.agent(agent)
	rules, err := g.opts.Flags.policy(conclave.Policy)
	if err != nil {
		rules = conclave.Policy // every action fails with that error
	}
	answered := approval.Immediate(g.opts.Flags.handlers(conclave.Handlers), false)
	info, online := g.hub.Status(conclave.Name)
	offer := Offer{
		Name:        conclave.Name,
		Description: conclave.Description,
		Status:      "disconnected",
		Tools:       []string{},
		Policy:      rules.Summary(agent.Tier, answered),
	}
	offer.Workspace, _ = info.Place(conclave.Cwd, agent.ID)
	if online {
		offer.Status = "connected"
		ctx := policy.Context{NoUndo: info.NoUndo()}
		offer.Policy = rules.Under(ctx).Summary(agent.Tier, answered)
		offer.Policy.Fallback = rules.Fallback(ctx)
		if offer.Policy.Egress != nil && info.NoProxy != "" {
			offer.Policy.Egress, offer.Policy.NoProxy = nil, info.NoProxy
		}
	}
	for _, tool := range api.Tools() {
		if tool.Class == api.ClassJob && !conclave.Jobs {
			continue
		}
		if tool.Class != api.ClassRequest && rules.Offers(tool.Name, agent.Tier) {
			offer.Tools = append(offer.Tools, tool.Name)
		}
	}
	if !slices.Contains(offer.Tools, api.ToolRun) {
		return offer
	}
	for _, name := range slices.Sorted(maps.Keys(conclave.Templates)) {
		template := conclave.Templates[name]
		command := TemplateOffer{Name: name, Description: template.Spec().Description, Usage: template.Usage()}
		for _, a := range template.Spec().Args {
			arg := ArgOffer{a.Name, a.Description, a.Type, a.AllowedPaths, a.Default, a.Pattern, a.Enum, a.AllowOptions}
			command.Args = append(command.Args, arg)
		}
		offer.Commands = append(offer.Commands, command)
	}
	return offer
}

// Endpoints lists the endpoints that an agent may use, by name.
func (g *Gate) Endpoints(agentID string) []gateway.Info {
	cfg := g.Config()
	tier := g.opts.Flags.agent(cfg.Agent(agentID)).Tier
	infos := []gateway.Info{}
	for _, name := range slices.Sorted(maps.Keys(cfg.Endpoints)) {
		if endpoint := cfg.Endpoints[name]; endpoint.Allows(agentID) && tier.Endpoints() {
			infos = append(infos, endpoint.Info())
		}
	}
	return infos
}

// findConclave returns a listed or paired conclave, and its daemon's Hello if one is connected.
func (g *Gate) findConclave(ctx context.Context, cfg *config.Config, name string) (*config.Conclave, *wire.Hello) {
	var hello *wire.Hello
	if info, online := g.hub.Expect(ctx, name); online {
		hello = &info.Hello
	}
	if conclave, listed := cfg.Conclaves[name]; listed {
		return conclave, hello
	}
	if hello == nil && !slices.Contains(g.PairedConclaves(ctx), name) {
		return nil, nil
	}
	conclave, _ := cfg.PairedConclave(name)
	return conclave, hello
}

// PairedConclaves names the conclaves that have paired. While the store is away it finds none.
func (g *Gate) PairedConclaves(ctx context.Context) (names []string) {
	identities, err := g.opts.Store.Identities(ctx)
	if err != nil && ctx.Err() == nil {
		g.opts.Log.Warn("cannot list the paired conclaves", "error", err)
	}
	for _, identity := range identities {
		if identity.Kind == store.KindConclave {
			names = append(names, identity.Name)
		}
	}
	return names
}

// Conclaves returns the listed and the paired conclaves, by name.
func (g *Gate) Conclaves(ctx context.Context) []*config.Conclave {
	cfg := g.Config()
	all := slices.Collect(maps.Values(cfg.Conclaves))
	for _, name := range g.PairedConclaves(ctx) {
		if conclave, ok := cfg.PairedConclave(name); ok && cfg.Conclaves[name] == nil {
			all = append(all, conclave)
		}
	}
	slices.SortFunc(all, func(a, b *config.Conclave) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// CountConclaves tells how many conclaves there are, and how many have a daemon at this broker.
func (g *Gate) CountConclaves(ctx context.Context) (all, connected int) {
	conclaves := g.Conclaves(ctx)
	for _, conclave := range conclaves {
		if _, online := g.hub.Status(conclave.Name); online {
			connected++
		}
	}
	return len(conclaves), connected
}
