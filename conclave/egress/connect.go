package egress

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
)

// Main serves as ssh's ProxyCommand, and exits, if a command has started this program as "connect HOST PORT".
func Main() {
	proxy := os.Getenv(proxyVariable)
	if proxy == "" || len(os.Args) != 4 || os.Args[1] != "connect" {
		return
	}
	if err := connect(proxy, net.JoinHostPort(os.Args[2], os.Args[3]), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "wardgate:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// connect joins in and out to target, through the proxy, until target has sent all.
func connect(proxy, target string, in io.Reader, out io.Writer) error {
	address, err := url.Parse(proxy)
	if err != nil {
		return errors.New(proxyVariable + " is not a URL")
	}
	conn, err := net.Dial("tcp", address.Host)
	if err != nil {
		return err
	}
	defer conn.Close()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target}
	login := base64.StdEncoding.EncodeToString([]byte(address.User.String()))
	request.Header = http.Header{"Proxy-Authorization": {"Basic " + login}}
	if err := request.Write(conn); err != nil {
		return err
	}
	from := bufio.NewReader(conn)
	response, err := http.ReadResponse(from, request) //nolint:bodyclose // the body is the connection
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy answered %s for %s", response.Status, target)
	}
	go func() {
		_, _ = io.Copy(conn, in) // a failure shows in the other direction
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	_, err = io.Copy(out, from)
	return err
}
