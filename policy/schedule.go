package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a conclave's image may have no zone files, and it must read a rule as the broker does

	"wardgate/internal/conffile"
)

const minutesPerDay = 24 * 60

// A schedule is a compiled TimeRange. A nil schedule always holds.
type schedule struct {
	days  []time.Weekday
	spans []span
	zone  *time.Location // nil: that of the time asked about
}

// A span runs between two minutes of the day, both included. It wraps if it ends before it starts.
type span struct{ from, to int }

func compileSchedule(r *TimeRange) (*schedule, error) {
	s := &schedule{}
	names := []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	for i, name := range r.Days {
		day := slices.Index(names, strings.ToLower(name))
		if day < 0 {
			return nil, conffile.At(conffile.Unknown("day", name, names), "days", i)
		}
		s.days = append(s.days, time.Weekday(day))
	}
	for i, text := range r.Hours {
		first, last, _ := strings.Cut(text, "-")
		hours := span{minuteOf(first), minuteOf(last)}
		if hours.from < 0 || hours.to < 0 {
			return nil, conffile.At(fmt.Errorf("%q is not a range such as 09:00-17:30", text), "hours", i)
		}
		s.spans = append(s.spans, hours)
	}
	if len(s.spans) == 0 {
		s.spans = []span{{0, minutesPerDay}}
	}
	if r.Timezone == "" || r.Timezone == "Local" {
		return s, nil
	}
	var err error
	s.zone, err = time.LoadLocation(r.Timezone)
	return s, conffile.At(err, "timezone")
}

// minuteOf reads HH:MM as a minute of the day, or gives -1.
func minuteOf(clock string) int {
	clock = strings.TrimSpace(clock)
	if clock == "24:00" {
		return minutesPerDay
	}
	t, err := time.Parse("15:04", clock)
	if err != nil {
		return -1
	}
	return t.Hour()*60 + t.Minute()
}

func (s *schedule) holds(now time.Time) bool {
	if s == nil {
		return true
	}
	if s.zone != nil {
		now = now.In(s.zone)
	}
	minute, today := now.Hour()*60+now.Minute(), now.Weekday()
	yesterday := (today + 6) % 7
	return slices.ContainsFunc(s.spans, func(h span) bool {
		if h.from <= h.to {
			return s.on(today) && h.from <= minute && minute <= h.to
		}
		return s.on(today) && h.from <= minute || s.on(yesterday) && minute <= h.to
	})
}

func (s *schedule) on(day time.Weekday) bool { return len(s.days) == 0 || slices.Contains(s.days, day) }
