package mcp

import (
	"fmt"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
)

// The limits on the outputs that one broker keeps for read_output. The oldest make way.
const (
	maxKeptBytes      = 256 << 20
	maxAgentKeptBytes = 32 << 20
	maxKeptAge        = time.Hour
)

// shelf keeps, in memory, the outputs that results held only in part. They have passed the filters.
type shelf struct {
	mu      sync.Mutex
	outputs []keptOutput // oldest first
}

type keptOutput struct {
	agent, id, text string
	at              time.Time
}

// size is at least what a result can hold, which bounds the number of outputs too.
func (o keptOutput) size() int { return max(len(o.text), maxShown) }

func (s *shelf) put(output keptOutput) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire(output.at)
	s.outputs = append(s.outputs, output)
	shares, total := map[string]int{}, 0
	for _, kept := range s.outputs {
		shares[kept.agent] += kept.size()
		total += kept.size()
	}
	// Once the shelf is full it is the agent with the most that gives way, so that none can empty another's share.
	for loser := output.agent; shares[output.agent] > maxAgentKeptBytes || total > maxKeptBytes; {
		for agent, share := range shares {
			if share > shares[loser] {
				loser = agent
			}
		}
		i := slices.IndexFunc(s.outputs, func(kept keptOutput) bool { return kept.agent == loser })
		shares[loser] -= s.outputs[i].size()
		total -= s.outputs[i].size()
		s.outputs = slices.Delete(s.outputs, i, i+1)
	}
}

func (s *shelf) expire(now time.Time) {
	s.outputs = slices.DeleteFunc(s.outputs, func(kept keptOutput) bool { return now.Sub(kept.at) > maxKeptAge })
}

func (s *shelf) get(agent, id string, now time.Time) (text string, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire(now)
	for _, kept := range slices.Backward(s.outputs) {
		if kept.agent == agent && kept.id == id {
			return kept.text, true
		}
	}
	return "", false
}

// readOutput answers read_output. It is no action: the agent was given this output when the action ran.
func (s *Server) readOutput(x *exchange, args []byte) *sdk.CallToolResult {
	req, err := decodeCall(outputTool(), args)
	if err == nil {
		err = s.gate.Admit(x.ctx, x.caller)
	}
	if err != nil {
		return failure(err)
	}
	text, found := s.shelf.get(x.caller.Agent, req.ID, time.Now())
	if !found {
		return failure(api.NoSuch.Errorf("this broker has no output of yours with the id %.80q; it keeps the latest long "+
			"ones, for an hour and until it restarts. Run the command again, into a file", req.ID))
	}
	start := req.Stdout
	if start < 0 {
		start = max(0, start+int64(len(text)))
	}
	if start > int64(len(text)) {
		return failure(api.Usage.Errorf("the offset %d is past the end of the output, which has %d bytes", start, len(text)))
	}
	end := int(start) + headEnd(text[start:], maxShown)
	var m message
	m.addOutput("", text[start:end])
	if end < len(text) {
		m.note(fmt.Sprintf("%d bytes follow: %s", len(text)-end, nextPage(req.ID, end)))
	} else {
		m.note("this is the end")
	}
	return m.result(api.Result{ID: req.ID, Action: allowed}, nil)
}
