package adapter

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"wardgate/internal/api"
)

const (
	// maxSelected is how long reads reuse a selected folder. Some servers keep serving one that was renamed.
	maxSelected = time.Minute
	// maxRemembered is how many envelopes a connection keeps for later listings, in all its folders.
	maxRemembered = 1000
)

// imapConn is a signed-in connection, and what it knows of the folder that it has selected.
type imapConn struct {
	*imapclient.Client
	room     func() error // of the call that has the connection; see WithRoom
	folder   string
	selected time.Time
	validity uint32 // the folder's UIDVALIDITY, under which a UID's envelope never changes
	// listed has the envelopes of the last listing of each folder.
	listed map[string]lastListing
}

type lastListing struct {
	validity  uint32
	envelopes map[imap.UID]*imap.Envelope
}

// open selects a folder, or brings it up to date if it is selected. Selecting takes a server longer the larger it is.
func (c *imapConn) open(folder string, readOnly bool) error {
	if readOnly && c.folder == folder && time.Since(c.selected) < maxSelected {
		if err := c.Noop().Wait(); err != nil {
			return droppedError{err}
		}
		return nil
	}
	c.selected = time.Time{}
	data, err := c.Select(folder, &imap.SelectOptions{ReadOnly: readOnly}).Wait()
	if lacksFolder(err) {
		return api.NoSuch.Errorf("there is no folder %.200q; GET /folders lists them", folder)
	}
	if err != nil {
		return readFailure(err)
	}
	if data.UIDValidity == 0 || c.listed[folder].validity != data.UIDValidity {
		delete(c.listed, folder)
	}
	c.folder, c.validity = folder, data.UIDValidity
	c.selected = time.Now()
	return nil
}

// fetch gets messages, oldest first. It leaves out news of other messages, which a server may add.
func (c *imapConn) fetch(set imap.NumSet, options *imap.FetchOptions) ([]*fetched, error) {
	found, err := c.Fetch(set, options).Collect()
	if err != nil {
		return nil, readFailure(err)
	}
	found = slices.DeleteFunc(found, func(m *fetched) bool { return m.UID == 0 || options.Envelope && m.Envelope == nil })
	return byUID(found), nil
}

// list gets the flags and envelopes of a range of messages. Of those listed last time it fetches only the flags.
func (c *imapConn) list(first, last uint32) ([]*fetched, error) {
	set, count := imap.SeqSet{{Start: first, Stop: last}}, int(last-first+1)
	var found []*fetched
	var err error
	if known := c.listed[c.folder].envelopes; known != nil && count <= maxRemembered {
		found, err = c.listAgain(set, known)
	} else {
		found, err = c.fetch(set, envelopeOptions())
	}
	if err != nil || count > maxRemembered {
		return found, err
	}
	c.remember(found)
	return found, nil
}

// remember keeps a listing of the selected folder. If there is no room, it forgets those of the others.
func (c *imapConn) remember(found []*fetched) {
	delete(c.listed, c.folder)
	if len(found) == 0 {
		return
	}
	total := len(found)
	for _, other := range c.listed {
		total += len(other.envelopes)
	}
	if c.listed == nil || total > maxRemembered {
		c.listed = map[string]lastListing{}
	}
	envelopes := make(map[imap.UID]*imap.Envelope, len(found))
	for _, m := range found {
		envelopes[m.UID] = m.Envelope
	}
	c.listed[c.folder] = lastListing{c.validity, envelopes}
}

func (c *imapConn) listAgain(set imap.SeqSet, known map[imap.UID]*imap.Envelope) (found []*fetched, _ error) {
	flagged, err := c.fetch(set, &imap.FetchOptions{UID: true, Flags: true})
	if err != nil {
		return nil, err
	}
	var unknown imap.UIDSet
	for _, m := range flagged {
		m.Envelope = known[m.UID]
		switch {
		case !set.Contains(m.SeqNum):
		case m.Envelope == nil:
			unknown.AddNum(m.UID)
		default:
			found = append(found, m)
		}
	}
	if len(unknown) > 0 {
		more, err := c.fetch(unknown, envelopeOptions())
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return byUID(found), nil
}

// fetched is what a FETCH gave of one message.
type fetched = imapclient.FetchMessageBuffer

// byUID sorts messages, and keeps one of each.
func byUID(messages []*fetched) []*fetched {
	slices.SortStableFunc(messages, func(a, b *fetched) int { return cmp.Compare(a.UID, b.UID) })
	return slices.CompactFunc(messages, func(a, b *fetched) bool { return a.UID == b.UID })
}

// lacksFolder reports whether err says that a folder does not exist. Older servers give no code for that.
func lacksFolder(err error) bool {
	answer, ok := errors.AsType[*imap.Error](err)
	return ok && answer.Type == imap.StatusResponseTypeNo &&
		slices.Contains([]imap.ResponseCode{"", imap.ResponseCodeNonExistent, imap.ResponseCodeTryCreate}, answer.Code)
}

// readFailure classifies the error of a command that is safe to repeat.
func readFailure(err error) error {
	if _, answered := errors.AsType[*imap.Error](err); answered {
		return failed(err, "the mail server refused the request")
	}
	return droppedError{err}
}
