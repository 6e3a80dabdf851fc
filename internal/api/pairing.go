package api

// RedeemPath takes a [Redeem] and answers with a [Paired]. The code is its only credential.
const RedeemPath = "/pairing/redeem"

// Redeem offers a pairing code. With Kind set, a code of the other kind is refused and stays unused.
type Redeem struct {
	Code string `json:"code"`
	Kind string `json:"kind,omitempty"` // agent or conclave
}

// Paired is a new identity. The broker gives its key this once.
type Paired struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Key  string `json:"key"`
}
