package workflows

import (
	"encoding/json"
	"slices"

	"github.com/troupe-run/troupe/wire"
)

const (
	pageBytes = wire.MaxQueryBytes - 16<<10
	// The tail that is carried on spares a follower from querying, and so replaying, the execution that just ended.
	tailBytes      = 48 << 10
	recentBytes    = 1 << 20
	maxPredecessor = 128
)

// journal holds an execution's events and messages, and says where the earlier ones are.
type journal struct {
	Events   log[wire.Event]   `json:"events"`
	Messages log[wire.Message] `json:"messages"`
}

// log is a list whose entries are numbered from 1 over all of a run's executions.
type log[T any] struct {
	// Before counts the entries that come before Entries.
	Before  int64 `json:"before,omitempty"`
	Entries []T   `json:"entries,omitempty"`
	// Earlier lists the latest executions that hold entries from before, oldest first.
	Earlier []predecessor `json:"earlier,omitempty"`
	// Held is Before as it was in the execution that carried the log on.
	Held int64 `json:"held,omitempty"`
}

type predecessor struct {
	Execution string `json:"execution"`
	Before    int64  `json:"before"`
}

func (j *journal) add(events []wire.Event, messages []wire.Message) {
	j.Events.Entries = append(j.Events.Entries, events...)
	j.Messages.Entries = append(j.Messages.Entries, messages...)
}

// tail is what is carried on. It has room for more of the events from the given time on.
func (j *journal) tail(since int64) journal {
	return journal{
		Events:   j.Events.tail(func(e wire.Event) bool { return e.At >= since }),
		Messages: j.Messages.tail(func(wire.Message) bool { return false }),
	}
}

func (j *journal) follows(execution string) {
	j.Events.follows(execution)
	j.Messages.follows(execution)
}

func encodedSize(v any) int {
	encoded, _ := json.Marshal(v)
	return len(encoded) + 1
}

func (l *log[T]) tail(recent func(T) bool) log[T] {
	from := len(l.Entries)
	for size := 0; from > 0; from-- {
		if size += encodedSize(l.Entries[from-1]); size > recentBytes || size > tailBytes && !recent(l.Entries[from-1]) {
			break
		}
	}
	return log[T]{Before: l.Before + int64(from), Entries: l.Entries[from:], Earlier: l.Earlier, Held: l.Before}
}

// follows notes the execution that a carried log came from, if it has entries that were left behind.
func (l *log[T]) follows(execution string) {
	if l.Held < l.Before {
		l.Earlier = append(l.Earlier, predecessor{Execution: execution, Before: l.Held})
		l.Earlier = l.Earlier[max(0, len(l.Earlier)-maxPredecessor):]
	}
	l.Held = 0
}

// page returns those entries after a seq that keep wants: at least one, and as many as fit.
func (l *log[T]) page(after int64, room int, keep func(T) bool) ([]T, wire.Page) {
	page := wire.Page{First: l.Before + 1, Last: l.Before + int64(len(l.Entries))}
	if after < l.Before {
		// The oldest one known may know older ones in turn.
		next := l.Before
		for _, p := range slices.Backward(l.Earlier) {
			if page.Earlier, page.Resume = p.Execution, next; p.Before <= after {
				break
			}
			next = p.Before
		}
	}
	var entries []T
	size := 0
	for _, entry := range l.Entries[min(max(after, l.Before), page.Last)-l.Before:] {
		if !keep(entry) {
			continue
		}
		if size += encodedSize(entry); size > room && len(entries) > 0 {
			page.More = true
			break
		}
		entries = append(entries, entry)
	}
	return entries, page
}
