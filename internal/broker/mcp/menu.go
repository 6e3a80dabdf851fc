package mcp

import (
	"maps"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/gate"
)

const (
	// pageSize is how many tools one answer to tools/list holds.
	pageSize = 500
	// maxRemembered bounds the kept menus, by the pairs of a tool and a conclave in them.
	maxRemembered = 2 << 20
)

// menu is the tools that one agent may use. It never changes.
type menu struct {
	config *config.Config // that it was made under
	tools  map[string]*tool
	only   string // the agent's conclave, if it has just one
}

// tool is an entry of a menu.
type tool struct {
	api.Tool
	template  *gate.TemplateOffer // set if it runs that template
	conclaves []string            // where the agent may use it, sorted
}

func newMenu(offers []gate.Offer, hasEndpoints bool) *menu {
	m := &menu{tools: templateTools(offers)}
	if len(offers) == 1 {
		m.only = offers[0].Name
	}
	for _, spec := range api.Tools() {
		t := &tool{Tool: spec}
		for _, offer := range offers {
			if slices.Contains(offer.Tools, t.Name) && (t.Name != api.ToolRun || len(offer.Commands) > 0) {
				t.conclaves = append(t.conclaves, offer.Name)
			}
		}
		if len(t.conclaves) > 0 || t.Class == api.ClassRequest && hasEndpoints {
			m.tools[t.Name] = t
		}
	}
	return m
}

// list answers tools/list. A cursor is the name of the first tool of its page.
func (m *menu) list(params *sdk.ListToolsParams, strict bool) *sdk.ListToolsResult {
	result := &sdk.ListToolsResult{Cacheable: sdk.Cacheable{CacheScope: "private"}}
	names := slices.Sorted(maps.Keys(m.tools))
	if params != nil && params.Cursor != "" {
		first, _ := slices.BinarySearch(names, params.Cursor)
		names = names[first:]
	} else {
		result.Tools = m.firstTools()
	}
	if len(names) > pageSize {
		names, result.NextCursor = names[:pageSize], names[pageSize]
	}
	for _, name := range names {
		result.Tools = append(result.Tools, m.describe(name, m.tools[name]))
	}
	if result.Tools == nil {
		result.Tools = []*sdk.Tool{}
	}
	if strict {
		for _, listed := range result.Tools {
			requireAll(listed.InputSchema.(*jsonschema.Schema))
		}
	}
	return result
}

// menus keeps each agent's menu, since making one visits every conclave.
type menus struct {
	mu      sync.Mutex
	byAgent map[string]func() *menu
	size    int
}

func (c *menus) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byAgent, c.size = nil, 0
}

// get returns the agent's menu. Callers who come while it is being built wait for that.
func (c *menus) get(agent string, build func() *menu) *menu {
	c.mu.Lock()
	kept, ok := c.byAgent[agent]
	if !ok {
		if c.byAgent == nil || c.size > maxRemembered {
			c.byAgent, c.size = map[string]func() *menu{}, 0
		}
		kept = sync.OnceValue(func() *menu { return c.count(build()) })
		c.byAgent[agent] = kept
	}
	c.mu.Unlock()
	return kept()
}

func (c *menus) count(m *menu) *menu {
	const overhead = 16 // of a menu or a tool, in conclaves' names
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size += overhead
	for _, t := range m.tools {
		c.size += overhead + len(t.conclaves)
	}
	return m
}

// menu returns the agent's menu under the config in force.
func (s *Server) menu(agent string) *menu {
	for {
		m := s.menus.get(agent, func() *menu {
			cfg := s.gate.Config()
			m := newMenu(s.gate.Offers(s.draining, agent), len(s.gate.Endpoints(agent)) > 0)
			m.config = cfg
			return m
		})
		if m.config == s.gate.Config() {
			return m
		}
		s.menus.forget()
	}
}
