package api

// Receipt is the broker's signed statement that a record is in the audit log. Whoever keeps one can
// later show that the log was cut off before that record.
type Receipt struct {
	Seq   int64  `json:"seq"`   // the record's place in the log
	Chain string `json:"chain"` // the id of the key that signed it
	Hash  string `json:"hash"`  // SHA-256 of the record, in hex
	Sig   string `json:"sig"`   // Ed25519 signature of Seq and Hash, in base64
}
