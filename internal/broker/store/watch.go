package store

import (
	"strings"
	"sync"
)

// Topic names what changed. Watching one also watches those whose names it begins.
type Topic string

// The topics.
const (
	TopicApprovals Topic = "approvals/" // an approval was made, decided, used or ended
	TopicState     Topic = "state/"     // anything in State
	allTopics      Topic = ""
)

func approvalTopic(id string) Topic { return TopicApprovals + Topic(id) }

type changes struct {
	mu       sync.Mutex
	watchers map[chan struct{}]Topic
}

// Watch signals after each change to the topic, on this broker or another, until stop is called.
// Changes close together may give one signal, and a signal may come with no change: read again.
func (s *Store) Watch(topic Topic) (changed <-chan struct{}, stop func()) {
	c := &s.changes
	signal := make(chan struct{}, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watchers == nil {
		c.watchers = map[chan struct{}]Topic{}
	}
	c.watchers[signal] = topic
	return signal, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watchers, signal)
	}
}

func (s *Store) changed(topic Topic) {
	if topic == TopicState || topic == allTopics {
		s.cache.drop()
	}
	c := &s.changes
	c.mu.Lock()
	defer c.mu.Unlock()
	for signal, watched := range c.watchers {
		if topic == allTopics || strings.HasPrefix(string(topic), string(watched)) {
			select {
			case signal <- struct{}{}:
			default:
			}
		}
	}
}
