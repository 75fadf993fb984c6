package announce

import (
	"slices"
)

// A topic is what a note is about. Notes of siblings on one topic can share a sentence.
type topic uint8

const (
	aRemark topic = iota
	aProgress
	aSentence
	aReplyEnd
	aReplyFailure
	aRequest

	aStepStart
	aStepEnd
	aStepStop
	aStepSkip
	aToolStart

	// These come in bursts, which are held back to be summed up.
	aStepFailure
	aToolEnd
	aToolFailure
	aRetry
	anAnswer
)

func (t topic) shared() bool { return t >= aStepStart }
func (t topic) bursty() bool { return t >= aStepFailure }

// A note is one thing to say about one attempt.
type note struct {
	owner *node
	text  string
	seq   int64
}

// An entry is a place in the queue: one note, or those of a crowd of siblings.
type entry struct {
	topic   topic
	channel Channel
	due     int64
	// group is what the siblings have in common.
	group *node
	notes []note
	// extra counts the notes that there was no room to keep.
	extra int
}

func (e *entry) size() int { return len(e.notes) + e.extra }

// few is how many siblings are still spoken one by one.
const few = 3

type schedule struct {
	queue  []*entry
	timers timers
	armed  int64
	// politeFrom is the earliest time for the next polite announcement.
	politeFrom int64
	// urgent is set while the queue may hold an assertive entry.
	urgent  bool
	speaker string
}

func (r *Runtime) say(owner *node, t topic, c Channel, text string) {
	r.post(note{owner, text, r.seq}, t, c)
}

func (r *Runtime) post(n note, t topic, c Channel) {
	if r.muted {
		return
	}
	if r.repeats(n, t) {
		r.diagnose(PolicySilent, "dedupeWindowMs", n.seq)
		return
	}
	n.owner.posted |= 1 << t
	e := &entry{topic: t, channel: c, due: r.now, notes: []note{n}}
	if t.shared() {
		e.group = n.owner.parent
		if n.owner.family > steps {
			e.group = n.owner.scope
		}
		e.due = r.holdUntil(e.group, t)
		if r.join(e) {
			return
		}
	} else if t != aProgress {
		r.release()
	}
	if len(r.queue) < r.policy.MaxQueueSize || r.makeRoom(e) {
		r.queue, r.urgent = append(r.queue, e), r.urgent || c == Assertive
	}
}

// repeats reports whether the same has just been said of the same work.
func (r *Runtime) repeats(n note, t topic) bool {
	if t == aSentence || t == aRequest || n.text != n.owner.lastText {
		return false
	}
	return r.now-n.owner.lastAt < r.policy.DedupeWindowMs
}

// join merges an entry with its queued siblings, if that makes more than a few.
func (r *Runtime) join(e *entry) bool {
	sibling := func(q *entry) bool { return q.group == e.group && q.topic == e.topic && q.channel == e.channel }
	var first *entry
	size, entries := 1, 0
	for _, q := range r.queue {
		if sibling(q) {
			size, entries = size+q.size(), entries+1
			if first == nil {
				first = q
			}
		}
	}
	if size <= few {
		return false
	}
	if entries > 1 {
		r.queue = slices.DeleteFunc(r.queue, func(q *entry) bool {
			if q == first || !sibling(q) {
				return false
			}
			first.notes, first.extra = append(first.notes, q.notes...), first.extra+q.extra
			return true
		})
		if e.topic != aStepStart && e.topic != aToolStart {
			// Endings move behind whatever their work had still to say.
			i := slices.Index(r.queue, first)
			r.queue = append(slices.Delete(r.queue, i, i+1), first)
		}
	}
	if len(first.notes) <= max(few, r.policy.MaxActiveEntities) {
		first.notes = append(first.notes, e.notes...)
	} else {
		first.extra++
	}
	return true
}

// worth ranks what is kept when the queue is full.
func (e *entry) worth() int {
	switch {
	case e.topic == aRequest:
		return 4
	case e.channel == Assertive, e.topic == aStepFailure, e.topic == aRemark && e.notes[0].owner.family == runs:
		return 3
	case e.topic == aSentence:
		return 2
	case e.topic == aProgress:
		return 0
	}
	return 1
}

// makeRoom drops the oldest entry of least worth, and reports whether e may be
// queued. A request is never dropped, and a reply's sentences are joined instead.
func (r *Runtime) makeRoom(e *entry) bool {
	last := r.queue[len(r.queue)-1]
	if tail := &last.notes[0]; e.topic == aSentence && last.topic == aSentence && tail.owner == e.notes[0].owner && len(tail.text) < maxHeld {
		tail.text += " " + e.notes[0].text
		return false
	}
	least, worth := 0, r.queue[0].worth()
	for i, q := range r.queue {
		if w := q.worth(); w < worth {
			least, worth = i, w
		}
	}
	switch {
	case e.worth() < worth && (e.topic != aReplyEnd || last.topic != aSentence):
		r.diagnose(PolicySilent, "maxQueueSize", e.notes[0].seq)
		return false
	case len(r.queue) >= r.policy.MaxQueueSize+r.policy.MaxActiveEntities:
		r.deliver(0)
	case r.queue[least].topic != aRequest && r.queue[least].topic != aSentence:
		r.diagnose(PolicySilent, "maxQueueSize", r.queue[least].notes[0].seq)
		r.queue = slices.Delete(r.queue, least, least+1)
	}
	return true
}

// withdraw takes notes out of the queue, and reports whether there were any.
func (r *Runtime) withdraw(reason Reason, why string, topics func(topic) bool, match func(*node) bool) (found bool) {
	r.queue = slices.DeleteFunc(r.queue, func(e *entry) bool {
		if !topics(e.topic) {
			return false
		}
		e.notes = slices.DeleteFunc(e.notes, func(n note) bool {
			if !match(n.owner) {
				return false
			}
			found = true
			r.diagnose(reason, why, n.seq)
			return true
		})
		return len(e.notes) == 0
	})
	return found
}

// drop withdraws a node's own notes on some topics.
func (r *Runtime) drop(n *node, why string, topics ...topic) {
	if slices.ContainsFunc(topics, func(t topic) bool { return n.posted&(1<<t) != 0 }) {
		r.withdraw(PolicySilent, why,
			func(t topic) bool { return slices.Contains(topics, t) },
			func(owner *node) bool { return owner == n })
	}
}

// dropOutdated withdraws what an ending makes untrue. A failure jumps the
// queue, so that even the start would be heard after it.
func (r *Runtime) dropOutdated(n *node, s status) {
	if s == failed {
		r.drop(n, "the work has failed", aProgress, aStepStart, aToolStart)
	} else {
		r.drop(n, "the work has ended", aProgress)
	}
}

// cancelStale withdraws all that was to be said of a replaced attempt and its descendants.
func (r *Runtime) cancelStale(old *node) {
	const why = "a retry replaced the attempt"
	r.withdraw(ScopeCancelled, why, func(topic) bool { return true }, (*node).stale)
	old.walk(func(n *node) {
		if r.stop(n.timer) {
			r.diagnose(ScopeCancelled, why, n.seq)
		}
	})
}

// walk visits a node and its active descendants.
func (n *node) walk(visit func(*node)) {
	visit(n)
	for e := n.children.Front(); e != nil; e = e.Next() {
		e.Value.(*node).walk(visit)
	}
}
