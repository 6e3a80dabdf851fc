package gate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/hub"
	"wardgate/internal/broker/store"
	"wardgate/internal/wire"
)

// attachFirst is how long the caller of a line that ended unheard has to attach, and so give it a fuller record.
const attachFirst = 2 * time.Second

// jobWatch is the state of [Gate.watchJobs].
type jobWatch struct {
	wake    chan struct{}
	killing sync.Map // the ids of the jobs that are being killed
}

// changed has the jobs looked at again. It does not block.
func (w *jobWatch) changed() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// watchJobs records the starts and ends that daemons report, and kills the jobs of agents who may no longer act.
func (g *Gate) watchJobs(ctx context.Context) {
	recorded := map[string]bool{} // the running jobs that are known to have a start record
	for {
		jobs := g.hub.Jobs()
		again := !g.killUnadmitted(ctx, jobs)
		running := map[string]bool{}
		for _, job := range jobs {
			switch {
			case job.Running():
				running[job.ID] = recorded[job.ID] || g.recordLeftover(ctx, job)
				again = again || !running[job.ID]
			case job.IsLine && (time.Since(job.Heard) < attachFirst || g.Holds(job.ID)):
				again = true
			case !g.recordEnd(ctx, job):
				again = true
			}
		}
		recorded = running
		var retry <-chan time.Time
		if again {
			retry = time.After(time.Second)
		}
		select {
		case <-g.jobs.wake:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// killUnadmitted reports whether it could tell which jobs must end, and none of them is left.
func (g *Gate) killUnadmitted(ctx context.Context, jobs []hub.Job) (done bool) {
	if len(jobs) == 0 {
		return true
	}
	state, err := g.state(ctx)
	if err != nil {
		return false
	}
	done = true
	cfg, holders := g.Config(), map[string][]string{}
	for _, job := range jobs {
		if !job.Running() {
			continue
		}
		if _, known := holders[job.Agent]; !known {
			holders[job.Agent] = holdersOf(cfg, state, job.Agent)
		}
		why := g.whyUnadmitted(ctx, cfg, state, job, holders[job.Agent])
		if why == "" {
			continue
		}
		done = false
		if _, underWay := g.jobs.killing.LoadOrStore(job.ID, nil); !underWay {
			g.background.Go(func() {
				defer g.jobs.killing.Delete(job.ID)
				_ = g.KillJob(ctx, job, why) // if it still runs, the next round tries again
			})
		}
	}
	return done
}

func (g *Gate) whyUnadmitted(
	ctx context.Context, cfg *config.Config, state *store.State, job hub.Job, holders []string,
) string {
	if _, locked := state.Locked(job.Agent); locked {
		return "killed, since its agent was locked"
	}
	var why string
	if conclave := cfg.Conclaves[job.Conclave]; conclave != nil && (!conclave.Jobs || !conclave.Agents.Admits(job.Agent)) {
		why = "killed, since its agent may no longer have jobs on this conclave"
	}
	if job.Holder != "" && !slices.Contains(holders, job.Holder) {
		why = "killed, since the key that started it was revoked"
	}
	// Brokers that share a database may list different agents, so a config speaks only for the agents in it.
	if why == "" || cfg.Agent(job.Agent).Keyed || strings.HasPrefix(job.Holder, heldByPairing) {
		return why
	}
	if started, err := g.opts.Audit.Lookup(ctx, job.ID); err != nil || !g.opts.Audit.Signed(started) {
		return ""
	}
	return why
}

// The kinds of holder.
const (
	heldByKey     = "key:"
	heldByPairing = "paired:"
	heldByToken   = "token:"
)

// holder stands for a credential, given its SHA-256. It is too short to be of use for finding the credential.
func holder(kind, digest string) string {
	sum := sha256.Sum256([]byte(kind + digest))
	return kind + hex.EncodeToString(sum[:4])
}

func tokenHolder(signer *config.JWT) string { return holder(heldByToken, fmt.Sprint(*signer)) }

// holder stands for the caller's credential. It is empty when an operator acts as the agent.
func (c Caller) holder(cfg *config.Config) string {
	switch _, listed := cfg.AgentByKey(c.key); {
	case c.key == "":
		return ""
	case c.signer != nil:
		return tokenHolder(c.signer)
	case listed:
		return holder(heldByKey, store.HashSecret(c.key))
	}
	return holder(heldByPairing, store.HashSecret(c.key))
}

// holdersOf stands for every credential with which the agent could act now.
func holdersOf(cfg *config.Config, state *store.State, agent string) (holders []string) {
	for _, digest := range cfg.KeyHashes(agent) {
		holders = append(holders, holder(heldByKey, digest))
	}
	for _, digest := range state.KeyHashes(store.KindAgent, agent) {
		holders = append(holders, holder(heldByPairing, digest))
	}
	if cfg.Server.JWT != nil {
		holders = append(holders, tokenHolder(cfg.Server.JWT))
	}
	return holders
}

// recordLeftover writes the start record of what a line has left running, unless it has one.
// It reports false if that must be tried again.
func (g *Gate) recordLeftover(ctx context.Context, job hub.Job) bool {
	if job.Parent == "" {
		return true
	}
	line, err := g.opts.Audit.Lookup(ctx, job.Parent)
	if err != nil || !isLine(line) || line.Scope != api.ConclaveScope(job.Conclave) || checkID(job.ID) != nil {
		return err == nil || errors.Is(err, store.ErrNotFound)
	}
	start := audit.Record{
		Phase: audit.Start, ID: job.ID, Parent: line.ID,
		Agent: line.Agent, Via: line.Via, Operator: line.Operator, SourceIP: line.SourceIP,
		Tool: line.Tool, Scope: line.Scope, Dir: line.Dir, Line: line.Line,
		Verdict: line.Verdict, Reason: "left running by its line",
		PolicyHash: line.PolicyHash, Tier: line.Tier, Marks: []string{markJob},
	}
	_, err = g.opts.Audit.Append(context.WithoutCancel(ctx), &start)
	if err == nil {
		g.unfinished.add(job.ID, openAction{daemon: job.Daemon})
	}
	return err == nil || errors.Is(err, audit.ErrStarted)
}

// recordEnd writes the end that a daemon has reported, unless the action has one.
// It reports false if that must be tried again.
func (g *Gate) recordEnd(ctx context.Context, job hub.Job) bool {
	r, err := g.opts.Audit.Lookup(ctx, job.ID)
	if errors.Is(err, store.ErrNotFound) && job.Parent != "" {
		if !g.recordLeftover(ctx, job) {
			return false
		}
		r, err = g.opts.Audit.Lookup(ctx, job.ID)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return false
	}
	if err == nil && r.Phase == audit.Start && r.Scope == api.ConclaveScope(job.Conclave) {
		r.ExitCode, r.Failure = job.ExitCode, string(job.Cause)
		r.Duration, r.OutputBytes = job.Duration, job.OutputBytes
		r.ChangedMore = job.Touched.ChangedMore
		for _, name := range job.Touched.Changed {
			r.Changed = append(r.Changed, g.Config().Scanner.Mask(name))
		}
		if job.Message != "" {
			r.Reason = g.Config().Scanner.Mask(job.Message)
		}
		if job.IsLine {
			r.Marks = append(r.Marks, markSettled)
		} else if !isJob(r) {
			r.Marks = append(r.Marks, markJob)
		}
		if !g.appendEnd(ctx, r) {
			return false
		}
	}
	g.hub.Settled(job)
	return true
}

// Jobs lists, for an operator, the jobs of an agent, or of all if agent is empty. It leaves no record.
func (g *Gate) Jobs(ctx context.Context, agent string) (jobs []hub.Job) {
	cfg := g.Config()
	for _, conclave := range g.Conclaves(ctx) {
		if !conclave.Jobs {
			continue
		}
		listed, _ := g.listJobs(ctx, conclave.Name, agent) // a conclave that cannot be asked shows none
		for _, job := range listed {
			job.Line, job.Message = cfg.Scanner.Mask(job.Line), cfg.Scanner.Mask(job.Message)
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// FindJob returns any agent's job of that id.
func (g *Gate) FindJob(ctx context.Context, id string) (hub.Job, error) {
	started, err := g.opts.Audit.Lookup(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return hub.Job{}, err
	}
	if err == nil {
		daemon, found := g.find(ctx, started.Scope.Name(), started.Agent, api.JobArgs{Job: id})
		if found.Job != nil && !found.Job.IsLine {
			job := hub.Job{Job: *found.Job, Conclave: started.Scope.Name(), Daemon: daemon}
			job.ID, job.Agent = id, started.Agent
			return job, nil
		}
	}
	return hub.Job{}, api.NoSuch.Errorf("no connected conclave has a job with the id %.80q", id)
}

// KillJob ends a job, and returns once it has ended.
func (g *Gate) KillJob(ctx context.Context, job hub.Job, why string) error {
	start := &wire.Start{Agent: job.Agent, Tool: api.ToolJobKill, Daemon: job.Daemon}
	start.Args.Job, start.Args.Reason = job.ID, why
	exit, err := g.hub.Ask(ctx, job.Conclave, start, io.Discard)
	if err != nil {
		return api.Unavailable.Errorf("%v", err)
	}
	if exit.Cause != "" {
		return exit.Cause.Errorf("%s", exit.Message)
	}
	return nil
}
