package approval

import (
	"encoding/json"

	"wardgate/internal/api"
	"wardgate/internal/broker/store"
	"wardgate/policy"
)

// maxListed is the size of the largest stored view that a list reads in place of a brief one.
const maxListed = 4 << 10

// Held is all that an approval keeps while it can still be used. Nothing in it is masked. Only this
// file knows how it is stored.
type Held struct {
	View   View
	Action *Action // nil if there is nothing to resume, as when a response waits
}

// Action is what any broker needs to carry on with an action once it is approved.
type Action struct {
	Request  api.Request     `json:"request"`
	Decision policy.Decision `json:"decision"`
	Expect   string          `json:"expect,omitempty"` // what the preview found
	Input    bool            `json:"input,omitempty"`  // the store has its input
}

// private is the part of a Held that the store drops once the approval is over.
type private struct {
	View   *View   `json:"view,omitempty"` // left out if it equals the masked view, which the store keeps
	Action *Action `json:"action,omitempty"`
}

// Pack puts h into a. mask hides the secrets in the view that handlers get and that the history keeps.
func (h Held) Pack(a *store.Approval, mask func(string) string) (err error) {
	masked := h.View.Mask(mask)
	rest := private{Action: h.Action}
	if masked.Masked {
		rest.View = &h.View
	}
	if a.View, err = json.Marshal(masked); err != nil {
		return err
	}
	if masked.Masked || len(a.View) > maxListed {
		if a.Brief, err = json.Marshal(h.View.Brief()); err != nil {
			return err
		}
	}
	a.Request, err = json.Marshal(rest)
	return err
}

// Unpack reads what Pack put into a. Once the store has dropped the private part, it gives the masked view alone.
func Unpack(a *store.Approval) (Held, error) {
	var rest private
	if len(a.Request) > 0 {
		if err := json.Unmarshal(a.Request, &rest); err != nil {
			return Held{}, err
		}
	}
	if rest.View != nil {
		return Held{View: *rest.View, Action: rest.Action}, nil
	}
	view, err := MaskedView(a)
	return Held{View: view, Action: rest.Action}, err
}

// MaskedView reads the view of a in which secrets are masked.
func MaskedView(a *store.Approval) (view View, err error) {
	err = json.Unmarshal(a.View, &view)
	return view, err
}
