package adapter

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/emersion/go-imap/v2"

	"wardgate/internal/api"
)

const (
	// MaxListed is the most messages in one listing.
	MaxListed = 100_000
	// fetchBatch is how many UIDs one FETCH names, which keeps its line within what servers take.
	fetchBatch = 500
	// listBatch is how many messages one FETCH of a range gets.
	listBatch = 5000
)

// envelope is a message without its content.
type envelope struct {
	UID     imap.UID  `json:"uid"`
	Subject string    `json:"subject"`
	From    string    `json:"from"`
	To      []string  `json:"to,omitempty"`
	Date    time.Time `json:"date"`
	Seen    bool      `json:"seen"`
}

func envelopeOptions() *imap.FetchOptions {
	return &imap.FetchOptions{UID: true, Envelope: true, Flags: true}
}

func newEnvelope(m *fetched) envelope {
	e := envelope{UID: m.UID, Subject: m.Envelope.Subject, Date: m.Envelope.Date}
	if _, err := e.Date.MarshalJSON(); err != nil {
		e.Date = time.Time{} // the sender chose an offset that RFC 3339 cannot hold
	}
	e.Seen = slices.Contains(m.Flags, imap.FlagSeen)
	if from := m.Envelope.From; len(from) > 0 {
		e.From = from[0].Addr()
	}
	for _, to := range m.Envelope.To {
		if address := to.Addr(); address != "" { // a group's name has none
			e.To = append(e.To, address)
		}
	}
	return e
}

func (e *envelope) filter(filter Filter) {
	e.Subject = filter.Label(e.Subject)
	e.From = filter.Label(e.From)
	for i, to := range e.To {
		e.To[i] = filter.Label(to)
	}
}

// listing asks for the newest messages of a folder whose dates lie from since to before.
type listing struct {
	limit         int
	since, before time.Time // zero if not given
}

func parseListing(query url.Values) (l listing, err error) {
	if l.limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), "0")); err != nil {
		return l, api.Usage.Errorf("limit must be a number, found %.40q", query.Get("limit"))
	}
	if l.limit <= 0 || l.limit > MaxListed {
		l.limit = MaxListed + 1
	}
	if l.since, err = parseDay(query, "since"); err != nil {
		return l, err
	}
	l.before, err = parseDay(query, "before")
	return l, err
}

func parseDay(query url.Values, name string) (time.Time, error) {
	text := query.Get(name)
	day, err := time.Parse(time.DateOnly, text)
	if err != nil && text != "" {
		return day, api.Usage.Errorf("%s must be a date such as 2026-01-31, found %.40q", name, text)
	}
	return day, nil
}

func (l listing) run(c *imapConn) (Reply, error) {
	find := l.dated
	if l.since.IsZero() && l.before.IsZero() {
		find = l.newest
	}
	found, err := find(c)
	if err != nil {
		return nil, err
	}
	if len(found) > MaxListed {
		return nil, errTooMany()
	}
	return func(filter Filter) any {
		for i := range found {
			found[i].filter(filter)
		}
		return append([]envelope{}, found...)
	}, nil
}

// addEnvelopes keeps no more of a batch of messages than a listing shows.
func addEnvelopes(c *imapConn, found []envelope, batch []*fetched) ([]envelope, error) {
	for _, m := range batch {
		found = append(found, newEnvelope(m))
	}
	if len(found) > maxRemembered {
		return found, c.room()
	}
	return found, nil
}

// inOrder sorts envelopes, and keeps one of each: a folder may change between two batches.
func inOrder(found []envelope) []envelope {
	slices.SortFunc(found, func(a, b envelope) int { return cmp.Compare(a.UID, b.UID) })
	return slices.CompactFunc(found, func(a, b envelope) bool { return a.UID == b.UID })
}

func errTooMany() error {
	return api.Usage.Errorf("a listing holds at most %d messages; narrow it with limit, since or before", MaxListed)
}

func (l listing) newest(c *imapConn) (found []envelope, _ error) {
	folder := c.Mailbox()
	if folder == nil {
		return nil, droppedError{net.ErrClosed}
	}
	count := min(folder.NumMessages, uint32(l.limit))
	if count > MaxListed {
		return nil, errTooMany()
	}
	// From the last down, so that a message which is removed meanwhile makes no other one slip past.
	before := folder.NumMessages - count
	for last := folder.NumMessages; last > before; {
		size := min(last-before, listBatch)
		batch, err := c.list(last-size+1, last)
		if err == nil {
			found, err = addEnvelopes(c, found, batch)
		}
		if err != nil {
			return nil, err
		}
		last -= size
	}
	return inOrder(found), nil
}

// dated lets the server search, with a margin since it ignores time zones, and then compares the times itself.
func (l listing) dated(c *imapConn) (found []envelope, _ error) {
	var criteria imap.SearchCriteria
	if !l.since.IsZero() {
		criteria.SentSince = l.since.AddDate(0, 0, -1)
	}
	if !l.before.IsZero() {
		criteria.SentBefore = l.before.AddDate(0, 0, 1)
	}
	result, err := c.UIDSearch(&criteria, nil).Wait()
	if err != nil {
		return nil, readFailure(err)
	}
	uids := result.AllUIDs()
	slices.Sort(uids)
	for len(uids) > 0 && len(found) < l.limit {
		start := max(0, len(uids)-fetchBatch)
		batch, err := c.fetch(imap.UIDSetNum(uids[start:]...), envelopeOptions())
		if err == nil {
			found, err = addEnvelopes(c, found, slices.DeleteFunc(batch, l.excludes))
		}
		if err != nil {
			return nil, err
		}
		uids = uids[:start]
	}
	found = inOrder(found)
	return found[max(0, len(found)-l.limit):], nil
}

func (l listing) excludes(m *fetched) bool {
	return m.Envelope.Date.Before(l.since) || !l.before.IsZero() && m.Envelope.Date.After(l.before)
}
