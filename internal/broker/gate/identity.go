package gate

import (
	"context"
	"errors"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"wardgate/internal/api"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
)

// ErrUnauthorized means that a credential belongs to no agent.
var ErrUnauthorized = errors.New("the key is not valid")

// Caller is who asks, and by which way in.
type Caller struct {
	Agent       string
	Via         string // cli, api, mcp or console
	Operator    string // who acts as the agent, if it does not act itself
	SourceIP    string
	RequestID   string
	TraceParent string

	key    string      // empty when the admin acts as the agent
	signer *config.JWT // set if key is a token
}

// Authenticate finds the agent whose key or token this is.
func (g *Gate) Authenticate(ctx context.Context, key string) (Caller, error) {
	cfg := g.Config()
	if agent, ok := cfg.AgentByKey(key); ok {
		return Caller{Agent: agent.ID, key: key}, nil
	}
	if signer := cfg.Server.JWT; signer != nil && strings.Count(key, ".") == 2 {
		id, err := subject(key, signer)
		if err != nil {
			return Caller{}, ErrUnauthorized
		}
		return Caller{Agent: id, key: key, signer: signer}, nil
	}
	state, err := g.opts.Store.State(ctx)
	if err != nil {
		return Caller{}, err
	}
	if paired, ok := state.Identify(store.KindAgent, key); ok && !cfg.Agent(paired.Name).Keyed {
		return Caller{Agent: paired.Name, key: key}, nil
	}
	return Caller{}, ErrUnauthorized
}

func subject(token string, signer *config.JWT) (string, error) {
	options := []jwt.ParserOption{
		jwt.WithValidMethods([]string{"HS256", "HS384", "HS512"}),
		jwt.WithExpirationRequired(),
		jwt.WithIssuer(signer.Issuer),
	}
	if signer.Audience != "" {
		options = append(options, jwt.WithAudience(signer.Audience))
	}
	var claims jwt.RegisteredClaims
	secret := func(*jwt.Token) (any, error) { return []byte(signer.Secret), nil }
	if _, err := jwt.ParseWithClaims(token, &claims, secret, options...); err != nil {
		return "", err
	}
	// A token for another service that shares the secret must not work here (RFC 7519, 4.1.3).
	if signer.Audience == "" && len(claims.Audience) > 0 {
		return "", errors.New("the token has an aud, and server.jwt.audience is not set")
	}
	if !IsSubject(claims.Subject) {
		return "", ErrUnauthorized
	}
	return claims.Subject, nil
}

// IsSubject reports whether a token may name an agent by that id.
func IsSubject(id string) bool { return id != "" && id != store.AnyAgent && len(id) <= config.MaxName }

// admit returns why a caller who was authenticated may no longer act. A token that expires
// meanwhile still holds for the action that it began.
func (g *Gate) admit(cfg *config.Config, state *store.State, caller Caller) error {
	if lock, locked := state.Locked(caller.Agent); locked {
		reason := strings.TrimSuffix("agent "+caller.Agent+" is locked: "+lock.Reason, ": ")
		return api.Refused.Errorf("%s; ask the operator to unlock it", reason)
	}
	var valid bool
	if agent, listed := cfg.AgentByKey(caller.key); listed {
		valid = agent.ID == caller.Agent
	} else if caller.signer != nil {
		valid = cfg.Server.JWT != nil && *cfg.Server.JWT == *caller.signer
	} else {
		paired, ok := state.Identify(store.KindAgent, caller.key)
		valid = caller.key == "" || ok && paired.Name == caller.Agent
	}
	if !valid {
		return api.Failed.Errorf("the key of agent %s was revoked; ask the operator for a new one", caller.Agent)
	}
	return nil
}

func (g *Gate) admitsDaemon(name, key string) (bool, error) {
	cfg := g.Config()
	if conclave, listed := cfg.Conclaves[name]; listed && !conclave.Paired {
		return conclave.HasKey(key), nil
	}
	state, err := g.opts.Store.State(context.Background())
	if err != nil {
		return false, err
	}
	paired, ok := state.Identify(store.KindConclave, key)
	return ok && paired.Name == name, nil
}

// revalidate ends the actions of locked agents, and the actions and links of revoked keys.
// It reports whether it could tell which those are.
func (g *Gate) revalidate() bool {
	g.jobs.changed()
	state, err := g.state(context.Background())
	if err != nil {
		g.opts.Log.Warn("cannot check running actions against locks and revoked keys", "error", err)
		return false
	}
	g.hub.Revalidate()
	cfg := g.Config()
	g.endActions(func(action *Action) error { return g.admit(cfg, state, action.Caller) })
	return true
}
