package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
)

// keyedAgentsFile, in the state directory, lists the agents to which the last config in force gave a key.
// It is not in the database, since the brokers that share one may list different agents.
const keyedAgentsFile = "keyed-agents.json"

// forgetRemovedAgents ends the grants and requests of each agent that had a key in the last config and
// is not in cfg, so that a later agent of that name inherits neither.
func (b *Broker) forgetRemovedAgents(ctx context.Context, cfg *config.Config) error {
	name := filepath.Join(cfg.Server.StateDir, keyedAgentsFile)
	var before []string
	text, err := os.ReadFile(name)
	if err == nil {
		err = json.Unmarshal(text, &before)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s: %w; remove the file, and review wardgate grants list", name, err)
	}
	for _, id := range before {
		if cfg.Agents[id] != nil {
			continue
		}
		if err := b.store.ForgetAgent(ctx, id); err != nil {
			return fmt.Errorf("cannot end the grants and requests of the removed agent %s: %w", id, err)
		}
	}
	var keyed []string
	for id, agent := range cfg.Agents {
		if agent.Keyed {
			keyed = append(keyed, id)
		}
	}
	slices.Sort(keyed)
	if slices.Equal(keyed, before) {
		return nil
	}
	if text, err = json.Marshal(keyed); err != nil {
		return err
	}
	return store.ReplaceFile(name, text)
}
