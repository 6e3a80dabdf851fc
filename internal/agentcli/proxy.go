package agentcli

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"wardgate/internal/agentcli/client"
)

const (
	defaultProxyAddress = "127.0.0.1:18080"
	// proxyDrain is how long open requests get once the proxy is told to stop.
	proxyDrain = 5 * time.Second
	// proxyHeaderTimeout is how long a caller may take to send a request's header.
	proxyHeaderTimeout = 30 * time.Second
)

func (p *program) proxy(args []string) (int, error) {
	g := p.commandLine("proxy", "Pass requests on to the broker with the agent's key, for SDKs that take only a base URL.")
	address := g.String("listen", defaultProxyAddress, "`address` to listen on; whoever can reach it acts as the agent")
	if err := g.parse(args); err != nil {
		return 0, err
	}
	proxy, err := client.OpenProxy(p.configPath, p.envFile, p.say)
	if err != nil {
		return 0, err
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return 0, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	p.say("listening on http://" + listener.Addr().String() + "; whoever can reach it acts as the agent")

	server := &http.Server{Handler: proxy, ReadHeaderTimeout: proxyHeaderTimeout}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return 0, err
	case <-ctx.Done():
	}
	stop() // a second signal ends the process at once
	drain, cancel := context.WithTimeout(context.Background(), proxyDrain)
	defer cancel()
	_ = server.Shutdown(drain) // what is still open ends with the process
	return 0, nil
}
