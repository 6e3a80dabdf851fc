package policy

import "wardgate/policy/catalogue"

// The steps of the risk score.
const (
	riskRead        = 0.1  // reads, and the kernel holds it to that
	riskWrite       = 0.4  // changes files in ways that are easily undone
	riskUnknown     = 0.6  // runs code that the catalogue knows nothing of
	riskDestructive = 0.8  // loses data, or runs as another user
	riskNetwork     = 0.15 // added for a segment that has the network
	riskVeto        = 1.0  // the code-safety guardrail stops it
)

func effectRisk(effect catalogue.Effect) float64 {
	return [...]float64{
		catalogue.Reads:    riskRead,
		catalogue.Writes:   riskWrite,
		catalogue.Runs:     riskUnknown,
		catalogue.Destroys: riskDestructive,
	}[effect]
}

func methodRisk(method string) float64 {
	switch method {
	case "GET", "HEAD", "OPTIONS":
		return riskRead
	case "POST":
		return riskWrite
	case "DELETE":
		return riskDestructive
	default:
		return riskUnknown
	}
}
