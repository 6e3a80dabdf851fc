package client

import (
	"errors"
	"io"
	"net/http"

	"wardgate/internal/api"
	"wardgate/internal/conffile"
)

// Pair trades a code for a key at the broker that the config at path names. It returns the
// variable in which that config looks for the key, and writes nothing.
func Pair(path, code string) (variable string, paired api.Paired, err error) {
	c, err := open(path, func(config Config) (string, error) {
		if variable = config.KeyEnv; variable == "" || config.Key != "" {
			return "", conffile.At(errors.New("must name the variable for the new key, with no key beside it"), "key_env")
		}
		return "", nil
	})
	if err != nil {
		return "", paired, err
	}
	paired, err = api.Redeem{Kind: "agent", Code: code}.Send(func(body io.Reader) ([]byte, error) {
		return c.Fetch(http.MethodPost, api.RedeemPath, body)
	})
	return variable, paired, err
}
