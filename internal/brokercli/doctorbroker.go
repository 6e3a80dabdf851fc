package brokercli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"

	"wardgate/internal/broker/config"
	"wardgate/internal/version"
	"wardgate/internal/wire"
)

const (
	conclavesPerPage = 1000
	maxNamedOffline  = 10
)

// checkBroker asks the running broker, if there is one, about itself and its conclaves.
func (d *doctor) checkBroker(ctx context.Context, cfg *config.Config) {
	var overview struct {
		Loaded struct {
			PolicyHash string `json:"policy_hash"`
			Flags      []string
		}
	}
	client, err := d.admin()
	if err == nil {
		err = client.call(ctx, http.MethodGet, "/overview", nil, &overview)
	}
	if client == nil || errors.Is(err, syscall.ECONNREFUSED) {
		d.Warn("broker: it is not running, so no conclave was checked; start it with wardgate serve")
		return
	} else if err != nil {
		d.Warn("broker: no conclave was checked, since %s gives: %v; check that this is the broker of %s", client.url,
			err, d.Config)
		return
	}
	d.OK("broker: it answers at %s", client.url)
	if overview.Loaded.PolicyHash != cfg.Hash {
		d.Warn("broker: its policy is not the one in %s; send it SIGHUP to reload", d.Config)
	}
	for _, flag := range overview.Loaded.Flags {
		d.Warn("broker: it was started with --%s, which weakens its checks", flag)
	}
	if err := d.checkConclaves(ctx, client); err != nil {
		d.Fail("broker: cannot list its conclaves: %v; look at its log", err)
	}
}

func (d *doctor) checkConclaves(ctx context.Context, client *adminClient) error {
	var offline []string
	for offset, total := 0, 1; offset < total; offset += conclavesPerPage {
		var page struct {
			Total     int
			Conclaves []struct {
				Name   string
				Daemon *wire.Hello
			}
		}
		if err := client.call(ctx, http.MethodGet, fmt.Sprintf("/conclaves?limit=%d&offset=%d", conclavesPerPage, offset),
			nil, &page); err != nil {
			return err
		}
		total = page.Total
		for _, conclave := range page.Conclaves {
			if conclave.Daemon == nil {
				offline = append(offline, conclave.Name)
			} else {
				d.checkDaemon(conclave.Name, conclave.Daemon)
			}
		}
	}
	if more := len(offline) - maxNamedOffline; more > 0 {
		offline = append(offline[:maxNamedOffline], fmt.Sprintf("and %d more", more))
	}
	if len(offline) > 0 {
		d.Warn("conclaves not connected: %s; start each daemon, or run conclave doctor on its host",
			strings.Join(offline, ", "))
	}
	return nil
}

// checkDaemon goes by what a daemon says of its sandbox. Only `conclave doctor` tries it.
func (d *doctor) checkDaemon(name string, daemon *wire.Hello) {
	d.OK("conclave %s: connected from %s, with backend %s", name, daemon.Host, daemon.Sandbox)
	for _, lack := range daemon.Lacks {
		d.Warn("conclave %s: on its host %s; conclave doctor there tells more", name, lack)
	}
	if daemon.Version != version.String() {
		d.Warn("conclave %s: it runs version %s, and this is %s; upgrade the older", name, daemon.Version, version.String())
	}
}
