package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// RedeemPath takes a [Redeem] and answers with a [Paired]. The code is its only credential.
const RedeemPath = "/pairing/redeem"

// Redeem offers a pairing code. With Kind set, a code of the other kind is refused and stays unused.
type Redeem struct {
	Code string `json:"code"`
	Kind string `json:"kind,omitempty"` // agent or conclave
}

// Send redeems the code through post, which takes a body to [RedeemPath] and returns the answer.
func (r Redeem) Send(post func(body io.Reader) ([]byte, error)) (Paired, error) {
	body, _ := json.Marshal(r) // two strings cannot fail
	answer, err := post(bytes.NewReader(body))
	if err != nil {
		return Paired{}, err
	}
	var paired Paired
	if json.Unmarshal(answer, &paired) != nil || paired.Name == "" || paired.Key == "" {
		return Paired{}, errors.New("the server's answer holds no key; is it the broker?")
	}
	if paired.Kind != r.Kind {
		return Paired{}, fmt.Errorf("that code was for the %s %q; ask for a new %s code", paired.Kind, paired.Name, r.Kind)
	}
	return paired, nil
}

// Paired is a new identity. The broker gives its key this once.
type Paired struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Key  string `json:"key"`
}
