package adapter

import (
	"strings"

	"github.com/emersion/go-imap/v2"

	"wardgate/internal/api"
	"wardgate/internal/broker/httpio"
)

// MaxMessage is the largest message that is read, in bytes of its source.
const MaxMessage = 32 << 20

// messageID is the UID of a message in the selected folder.
type messageID imap.UID

func (id messageID) set() imap.UIDSet { return imap.UIDSetNum(imap.UID(id)) }

// find fetches the message. A server answers OK to any command for a UID that it does not have.
func (id messageID) find(c *imapConn, options *imap.FetchOptions) (*fetched, error) {
	found, err := c.fetch(id.set(), options)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, api.NoSuch.Errorf("the folder has no message with the UID %d", id)
	}
	return found[0], nil
}

// source fetches the envelope, and the first size bytes of the message.
func (id messageID) source(c *imapConn, size int64) (envelope, string, error) {
	options := envelopeOptions()
	options.BodySection = []*imap.FetchItemBodySection{{Peek: true, Partial: &imap.SectionPartial{Size: size}}}
	found, err := id.find(c, options)
	if err != nil {
		return envelope{}, "", err
	}
	if len(found.BodySection) == 0 {
		return envelope{}, "", api.Upstream.Errorf("the mail server sent the message without its content")
	}
	return newEnvelope(found), string(found.BodySection[0].Bytes), nil
}

func (id messageID) read(c *imapConn) (Reply, error) {
	head, source, err := id.source(c, largeReply)
	if err == nil && len(source) == largeReply {
		if err = c.room(); err == nil {
			head, source, err = id.source(c, MaxMessage+1)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(source) > MaxMessage {
		return nil, api.Upstream.Errorf("the message is larger than the limit of %d MiB", MaxMessage>>20)
	}
	return func(filter Filter) any {
		head.filter(filter)
		text, body := filterMessage(source, filter)
		return httpio.Object{Rest: head, Long: []httpio.Member{
			{Name: "text", Content: strings.NewReader(text)},
			{Name: "body", Content: strings.NewReader(body)},
		}}
	}, nil
}

func (id messageID) markRead(c *imapConn) (Reply, error) {
	if _, err := id.find(c, envelopeOptions()); err != nil {
		return nil, err
	}
	if err := id.addFlag(c, imap.FlagSeen); err != nil {
		return nil, readFailure(err)
	}
	return status("ok"), nil
}

func (id messageID) addFlag(c *imapConn, flag imap.Flag) error {
	return c.Store(id.set(), &imap.StoreFlags{Op: imap.StoreFlagsAdd, Silent: true, Flags: []imap.Flag{flag}}, nil).Close()
}

func (id messageID) move(c *imapConn, to string) (Reply, error) {
	if _, err := id.find(c, envelopeOptions()); err != nil {
		return nil, err
	}
	var err error
	switch caps := c.Caps(); {
	case caps.Has(imap.CapMove):
		_, err = c.Move(id.set(), to).Wait()
	case caps.Has(imap.CapUIDPlus):
		err = id.copyAndExpunge(c, to)
	default:
		return nil, api.Upstream.Errorf("the mail server has neither MOVE nor UIDPLUS, " +
			"so a move could remove other messages too; nothing was changed")
	}
	if lacksFolder(err) {
		return nil, api.NoSuch.Errorf("the message cannot be moved to %.200q; GET /folders lists the folders", to)
	}
	if err != nil {
		return nil, failed(err, "the move failed or broke off; look in both folders before you repeat it")
	}
	return status("ok"), nil
}

// copyAndExpunge waits for the copy before it deletes. The library's own substitute for MOVE does not.
func (id messageID) copyAndExpunge(c *imapConn, to string) error {
	if _, err := c.Copy(id.set(), to).Wait(); err != nil {
		return err
	}
	if err := id.addFlag(c, imap.FlagDeleted); err != nil {
		return err
	}
	return c.UIDExpunge(id.set()).Close()
}
