package brokercli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
)

type auditVerifyCmd struct {
	File    string   `arg:"" optional:"" help:"An export, or - for stdin. Default: the store."`
	Key     []string `sep:"none" help:"A public key, or a file of them, to trust in place of the local ones. Repeatable."`
	Receipt []string `sep:"none" help:"A receipt, or a file with one, such as the output of wardgate-cli --json. Repeatable."`
}

func (*auditVerifyCmd) Help() string {
	return "It exits 1 if the log does not verify. With FILE and --key it needs no config."
}

func (c *auditVerifyCmd) Run(ctx context.Context, p *program) error {
	keys, err := c.keys(p)
	if err != nil {
		return err
	}
	receipts := make([]api.Receipt, len(c.Receipt))
	for i, arg := range c.Receipt {
		if receipts[i], err = readReceipt(arg); err != nil {
			return fmt.Errorf("--receipt: %w", err)
		}
	}
	report, err := c.verify(ctx, p, keys, receipts)
	if err != nil {
		return unverified(err)
	}
	p.printf("The audit log verifies (records: %d, chains: %d).\n", report.Records, report.Chains)
	if report.Partial {
		p.printf("This is a filtered export: it is as it was exported, and leaves records out.\n")
	}
	if report.Pruned > 0 {
		p.printf("Records up to %d were pruned.\n", report.Pruned)
	}
	if len(receipts) > 0 {
		p.printf("Receipts: %d found in the log, %d pruned.\n", len(receipts)-report.ReceiptsPruned, report.ReceiptsPruned)
	}
	if report.Records == 0 {
		return nil
	}
	last, err := json.Marshal(report.Last)
	p.printf("Receipt of the last record: %s\n", last)
	return err
}

func (c *auditVerifyCmd) keys(p *program) (audit.Keys, error) {
	if len(c.Key) > 0 {
		return readPublicKeys(c.Key)
	}
	dir, err := p.stateDir()
	if err != nil {
		return nil, fmt.Errorf("%w\nwithout a config, give the broker's public key with --key", err)
	}
	return audit.TrustedKeys(dir)
}

func (c *auditVerifyCmd) verify(
	ctx context.Context, p *program, keys audit.Keys, receipts []api.Receipt,
) (report audit.Report, err error) {
	switch c.File {
	case "":
		err = p.withStore(ctx, func(s *store.Store, _ string) error {
			report, err = audit.NewReader(s).Verify(ctx, keys, receipts...)
			return err
		})
		return report, err
	case "-":
		return audit.VerifyExport(p.stdin, keys, receipts...)
	}
	file, err := os.Open(c.File)
	if err != nil {
		return report, err
	}
	defer file.Close()
	return audit.VerifyExport(file, keys, receipts...)
}

// unverified words an error from verifying.
func unverified(err error) error {
	if errors.Is(err, audit.ErrUntrusted) {
		err = fmt.Errorf("%w\nif it is another broker's, run `wardgate audit key` there, "+
			"and pass that to `wardgate audit trust` or --key", err)
	}
	if _, broken := errors.AsType[*audit.BrokenError](err); broken {
		err = fmt.Errorf("the audit log does not verify: %w", err)
	}
	return err
}

// readReceipt takes JSON, or a file of it, that is a receipt or a result with one.
func readReceipt(arg string) (api.Receipt, error) {
	text := arg
	if !strings.HasPrefix(arg, "{") {
		content, err := os.ReadFile(arg)
		if err != nil {
			return api.Receipt{}, err
		}
		text = strings.TrimPrefix(string(content), "\uFEFF")
	}
	var found struct {
		api.Receipt
		Inner *api.Receipt `json:"receipt"`
	}
	found.Inner = &found.Receipt
	if err := json.Unmarshal([]byte(text), &found); err != nil {
		return api.Receipt{}, fmt.Errorf("it is not one JSON object in UTF-8: %w", err)
	}
	if found.Sig == "" {
		return api.Receipt{}, errors.New("there is no receipt in it")
	}
	return found.Receipt, nil
}

// readPublicKeys takes keys, and files of keys.
func readPublicKeys(args []string) (audit.Keys, error) {
	all := audit.Keys{}
	for _, arg := range args {
		read := audit.ReadKeys
		if strings.HasPrefix(arg, audit.KeyPrefix) {
			read = audit.ParseKeys
		}
		keys, err := read(arg)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, keys)
	}
	return all, nil
}

func (p *program) stateDir() (string, error) {
	p.preferDev()
	report, err := p.inspect()
	if err != nil {
		return "", err
	}
	return report.Config.Server.StateDir, nil
}

type auditPruneCmd struct {
	OlderThan moment `required:"" placeholder:"WHEN" help:"An age (90d), a date or an RFC 3339 time."`
	NoVerify  bool   `help:"Prune a log that does not verify, though that may remove the evidence."`
}

func (c *auditPruneCmd) Run(ctx context.Context, p *program) error {
	return p.withStore(ctx, func(s *store.Store, stateDir string) error {
		log, err := audit.Open(s, audit.Options{Dir: stateDir})
		if err != nil {
			return err
		}
		defer log.Close()
		if !c.NoVerify {
			keys, err := audit.TrustedKeys(stateDir)
			if err == nil {
				_, err = log.Verify(ctx, keys)
			}
			if err != nil {
				return fmt.Errorf("%w\nnothing was pruned", unverified(err))
			}
		}
		count, err := log.Prune(ctx, time.Time(c.OlderThan))
		if err == nil {
			p.printf("Records pruned: %d.\n", count)
		}
		return err
	})
}

type auditKeyCmd struct{}

func (*auditKeyCmd) Run(p *program) error {
	dir, err := p.stateDir()
	if err != nil {
		return err
	}
	keys, err := audit.TrustedKeys(dir)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("there is no key in %s: the broker makes one when it first starts", dir)
	}
	p.printf("%s", keys)
	return err
}

type auditTrustCmd struct {
	Key []string `arg:"" sep:"none" help:"Public keys, or files of them, from wardgate audit key on the other broker."`
}

func (c *auditTrustCmd) Run(p *program) error {
	keys, err := readPublicKeys(c.Key)
	if err != nil {
		return err
	}
	dir, err := p.stateDir()
	if err != nil {
		return err
	}
	return audit.Trust(dir, keys)
}

type auditRotateCmd struct{}

func (*auditRotateCmd) Run(p *program) error {
	dir, err := p.stateDir()
	if err != nil {
		return err
	}
	key, err := audit.Rotate(dir)
	if err != nil {
		return err
	}
	p.printf("%s", key.Public())
	p.say("restart the broker to sign with this key; the earlier keys stay trusted")
	return nil
}
