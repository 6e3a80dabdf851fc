package mcp

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
	"wardgate/internal/api/budget"
	"wardgate/internal/broker/spool"
)

// The limits on the outputs that one broker keeps for read_output. The oldest make way.
const (
	maxKeptBytes      = 256 << 20
	maxAgentKeptBytes = 32 << 20
	maxKeptAge        = time.Hour
	// minKeptBytes is the least that an output counts for, which bounds the number of open files.
	minKeptBytes = 256 << 10
)

// shelf keeps, on disk, the outputs that results held only in part. They have passed the filters.
type shelf struct {
	mu      sync.Mutex
	outputs []keptOutput // oldest first
}

type keptOutput struct {
	agent, id string
	text      keptText
	at        time.Time
}

// keptText is what the shelf needs of a [spool.Spool].
type keptText interface {
	io.ReaderAt
	Size() int64
	Close()
}

func (o keptOutput) size() int { return max(int(o.text.Size()), minKeptBytes) }

// keep puts an output on the shelf. That has limits of its own: to hold some of the agent's share of
// memory or disk for an hour would stall an action that needs all of it.
func (s *Server) keep(agent, id string, texts ...string) error {
	room := s.gate.Room(s.draining, agent, 0)
	room.Memory = budget.NewPool(0, 0).Hold(agent)
	room.Wait = func(*budget.Hold, int64) error { return nil }
	file := spool.New(room, 0, maxAgentKeptBytes)
	for _, text := range texts {
		if _, err := io.WriteString(file, text); err != nil {
			file.Close()
			return err
		}
	}
	s.shelf.put(keptOutput{agent: agent, id: id, text: file, at: time.Now()})
	return nil
}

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
		s.outputs[i].text.Close()
		s.outputs = slices.Delete(s.outputs, i, i+1)
	}
}

func (s *shelf) expire(now time.Time) {
	for len(s.outputs) > 0 && now.Sub(s.outputs[0].at) > maxKeptAge {
		s.outputs[0].text.Close()
		s.outputs = slices.Delete(s.outputs, 0, 1)
	}
}

// page is as much of a kept output as one result holds.
type page struct {
	text       string
	end, total int
}

// read returns the page that starts at an offset, which counts from the end if it is negative.
func (s *shelf) read(agent, id string, offset int64, now time.Time) (page, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire(now)
	for _, kept := range slices.Backward(s.outputs) {
		if kept.agent == agent && kept.id == id {
			return kept.page(offset)
		}
	}
	return page{}, api.NoSuch.Errorf("this broker has no output of yours with the id %.80q; it keeps the latest long "+
		"ones, for an hour and until it restarts. Run the command again, into a file", id)
}

func (o keptOutput) page(start int64) (page, error) {
	total := o.text.Size()
	if start < 0 {
		start = max(0, start+total)
	}
	if start > total {
		return page{}, api.Usage.Errorf("the offset %d is past the end of the output, which has %d bytes", start, total)
	}
	data, err := io.ReadAll(io.NewSectionReader(o.text, start, maxShown+utf8.UTFMax))
	if err != nil {
		return page{}, api.Failed.Errorf("the broker cannot read the kept output; run the command again, into a file")
	}
	text := string(data)
	text = text[:headEnd(text, maxShown)]
	return page{text: text, end: int(start) + len(text), total: int(total)}, nil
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
	page, err := s.shelf.read(x.caller.Agent, req.ID, req.Stdout, time.Now())
	if err != nil {
		return failure(err)
	}
	var m message
	m.addOutput(page.text, "")
	if page.end < page.total {
		m.note(fmt.Sprintf("%d bytes follow: %s", page.total-page.end, nextPage(req.ID, page.end)))
	} else {
		m.note("this is the end")
	}
	return m.result(api.Result{ID: req.ID, Action: allowed}, nil)
}
