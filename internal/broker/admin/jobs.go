package admin

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/httpio"
)

// ForwardProtocol is what a request to forward a port upgrades to: the connection's own bytes, both ways.
const ForwardProtocol = "wardgate-forward"

func (a *API) jobs(w http.ResponseWriter, r *http.Request) error {
	type entry struct {
		api.Job
		Conclave string `json:"conclave"`
		Agent    string `json:"agent"`
	}
	entries := []entry{}
	for _, job := range a.Gate.Jobs(r.Context(), r.URL.Query().Get("agent")) {
		entries = append(entries, entry{Job: job.Job.Job, Conclave: job.Conclave, Agent: job.Agent})
	}
	return httpio.JSON(w, http.StatusOK, map[string]any{"jobs": entries})
}

func (a *API) jobOutput(w http.ResponseWriter, r *http.Request) error {
	job, err := a.Gate.FindJob(r.Context(), r.PathValue("id"))
	if err != nil {
		return storeError(err)
	}
	output, err := a.Gate.JobTail(r.Context(), job)
	if err != nil {
		return err
	}
	return httpio.JSON(w, http.StatusOK, map[string]string{"output": output})
}

func (a *API) killJob(w http.ResponseWriter, r *http.Request) error {
	job, err := a.Gate.FindJob(r.Context(), r.PathValue("id"))
	if err != nil {
		return storeError(err)
	}
	line := "kill job " + job.ID
	record := audit.Record{Tool: "kill", Agent: job.Agent, Scope: api.ConclaveScope(job.Conclave), Line: line}
	if err := a.record(r, record); err != nil {
		return storeError(err)
	}
	if err := a.Gate.KillJob(r.Context(), job, "killed by the operator"); err != nil {
		return err
	}
	return httpio.JSON(w, http.StatusOK, map[string]string{"status": api.JobKilled})
}

// forward turns the request's connection into one to a port of an agent's job.
func (a *API) forward(w http.ResponseWriter, r *http.Request) error {
	agent, conclave := r.PathValue("id"), r.PathValue("conclave")
	port, err := strconv.ParseUint(r.PathValue("port"), 10, 16)
	if err != nil || port == 0 || r.Header.Get("Upgrade") != ForwardProtocol {
		return api.Usage.Errorf("this route takes a port from 1 to 65535, and an upgrade to %s", ForwardProtocol)
	}
	if err := a.checkAgent(r.Context(), agent); err != nil {
		return err
	}
	line := fmt.Sprintf("forward a connection to port %d", port)
	record := audit.Record{Tool: "forward", Agent: agent, Scope: api.ConclaveScope(conclave), Line: line}
	if err := a.record(r, record); err != nil {
		return storeError(err)
	}
	ctx, stop := context.WithCancel(r.Context())
	defer context.AfterFunc(a.draining, stop)()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() {
		defer stop()
		a.whileAdmitted(ctx, r)
	})
	conn := &upgraded{ctx: ctx, ready: make(chan struct{})}
	err = a.Gate.Forward(ctx, conclave, agent, int(port), conn, func() { conn.hijack(w) })
	if conn.socket == nil {
		return err
	}
	return conn.socket.Close()
}

// upgraded is a request's connection, which is taken over only once there is something to join it to.
type upgraded struct {
	ctx    context.Context
	ready  chan struct{} // closed by hijack
	socket net.Conn
	reader *bufio.Reader
	err    error
}

func (u *upgraded) hijack(w http.ResponseWriter) {
	if u.socket != nil || u.err != nil {
		return
	}
	defer close(u.ready)
	socket, buffers, err := http.NewResponseController(w).Hijack()
	if err != nil {
		u.err = err
		return
	}
	u.socket, u.reader = socket, buffers.Reader
	context.AfterFunc(u.ctx, func() { socket.Close() })
	_ = socket.SetDeadline(time.Time{}) // if the connection is gone, so says the write
	_, u.err = io.WriteString(socket,
		"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+ForwardProtocol+"\r\n\r\n")
}

func (u *upgraded) await() error {
	select {
	case <-u.ready:
		return u.err
	case <-u.ctx.Done():
		return u.ctx.Err()
	}
}

func (u *upgraded) Read(p []byte) (int, error) {
	if err := u.await(); err != nil {
		return 0, err
	}
	return u.reader.Read(p)
}

func (u *upgraded) Write(p []byte) (int, error) {
	if err := u.await(); err != nil {
		return 0, err
	}
	return u.socket.Write(p)
}
