package mcp

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"wardgate/internal/api"
)

const (
	// progressGap is the least time between two notifications, and maxProgress the most that one says.
	progressGap = 100 * time.Millisecond
	maxProgress = 4 << 10
)

// progress is the output of a call whose client follows it. A goroutine of its own tells the
// latest news, so that a slow client holds no command up.
type progress struct {
	capture
	wake    chan struct{}
	done    chan struct{}
	stopped sync.WaitGroup

	mu    sync.Mutex
	news  []byte // not yet told
	state string // told when there is no news, so that the client does not give up
}

func newProgress(ctx context.Context, call *sdk.CallToolRequest) *progress {
	p := &progress{wake: make(chan struct{}, 1), done: make(chan struct{}), state: "wardgate: running\n"}
	p.stopped.Go(func() {
		for count := 1.0; p.await(p.wake, api.PingInterval); count++ {
			err := call.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
				ProgressToken: call.Params.GetProgressToken(),
				Progress:      count,
				Message:       p.take(),
			})
			if err != nil || !p.await(nil, progressGap) {
				return
			}
		}
	})
	return p
}

// await waits for wake, for so long at most. It returns false if the call has ended.
func (p *progress) await(wake <-chan struct{}, limit time.Duration) bool {
	select {
	case <-p.done:
		return false
	case <-wake:
	case <-time.After(limit):
	}
	return true
}

func (p *progress) take() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.wake:
	default:
	}
	if len(p.news) == 0 {
		return p.state
	}
	news := strings.ToValidUTF8(string(p.news), "\uFFFD")
	p.news = p.news[:0]
	return news
}

// Write adds to the news, of which it keeps the end.
func (p *progress) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.news = append(p.news, data[max(0, len(data)-maxProgress):]...)
	p.news = p.news[max(0, len(p.news)-maxProgress):]
	select {
	case p.wake <- struct{}{}:
	default:
	}
	return len(data), nil
}

func (p *progress) enter(state string) {
	state = "wardgate: " + state + "\n"
	p.mu.Lock()
	p.state = state
	p.mu.Unlock()
	_, _ = io.WriteString(p, state) // it takes all
}

func (p *progress) Stdout() io.Writer { return io.MultiWriter(p.capture.Stdout(), p) }
func (p *progress) Stderr() io.Writer { return io.MultiWriter(p.capture.Stderr(), p) }
func (p *progress) Approved()         { p.enter("running") }

func (p *progress) Waiting(w api.Waiting) {
	p.enter(fmt.Sprintf("waiting for approval %s, which expires at %s: %s", w.ID, w.ExpiresAt.Format(time.RFC3339),
		w.Reason))
}

// end returns once no more will be told.
func (p *progress) end() {
	close(p.done)
	p.stopped.Wait()
}
