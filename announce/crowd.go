package announce

import "fmt"

// crowdWords is the one sentence for more than a few siblings.
func (r *Runtime) crowdWords(e *entry) string {
	n := e.size()
	switch e.topic {
	case aStepStart:
		return r.headcount(n, steps, e.notes[0].owner.timer != nil) + " started."
	case aToolStart:
		return r.headcount(n, tools, true) + " started."
	case aStepEnd:
		return plural(n, "step") + " complete."
	case aStepStop:
		return plural(n, "step") + " interrupted."
	case aStepSkip:
		return plural(n, "step") + " skipped."
	case aToolEnd:
		return plural(n, "tool") + " complete."
	case aRetry:
		return fmt.Sprintf("%d retries.", n)
	case anAnswer:
		return plural(n, "request") + " closed."
	}
	var names []string
	for _, note := range e.notes[:min(few, len(e.notes))] {
		names = append(names, note.owner.label)
	}
	return sentence(plural(n, e.notes[0].owner.family.String()) + " failed: " + listed(names, n))
}

// headcount owns up when a count covers only the work that there was room to remember.
func (r *Runtime) headcount(n int, f family, remembered bool) string {
	if remembered && r.unseen[f] > 0 && r.working >= r.policy.MaxActiveEntities {
		return "At least " + plural(n, f.String())
	}
	return plural(n, f.String())
}

// A cohort is slow work that was announced in one sentence. It ends in one
// too, however its members' endings are spread.
type cohort struct {
	family  family
	parent  *node
	members map[*node]bool
	done    int
	// partial is set when some of the crowd were not remembered.
	partial bool
	timer   *timer
}

func (r *Runtime) formCohort(e *entry) {
	if e.topic != aStepStart && e.topic != aToolStart || r.policy.Workflows.Steps == levelAll {
		return
	}
	f := e.notes[0].owner.family
	c := &cohort{family: f, parent: e.group, members: map[*node]bool{}, partial: r.unseen[f] > 0 && r.working >= r.policy.MaxActiveEntities}
	for _, n := range e.notes {
		if n.owner.status == active && n.owner.place != nil {
			c.members[n.owner], n.owner.cohort = true, c
		}
	}
}

// pass gives a member's place to its next attempt.
func (c *cohort) pass(old, next *node) {
	if c != nil {
		delete(c.members, old)
		c.members[next], next.cohort, old.cohort = true, c, nil
	}
}

// leave takes ended work out of its cohort. When only a few steps are left and
// they keep the listener waiting, they are named.
func (r *Runtime) leave(n *node, s status) {
	c := n.cohort
	if c == nil {
		return
	}
	delete(c.members, n)
	n.cohort = nil
	if s == completed {
		c.done++
	}
	switch {
	case len(c.members) == 0:
		r.stop(c.timer)
		r.report(c, n)
	case len(c.members) <= few && c.timer == nil && c.family == steps:
		c.timer = r.after(r.policy.Workflows.AnnounceStepAfterMs, func() { r.report(c, nil) })
	}
}

// report sums up a cohort and names the slow steps that go on beside it, the
// one that is ending aside. Members who are left then speak for themselves.
func (r *Runtime) report(c *cohort, ending *node) {
	for n := range c.members {
		n.cohort = nil
	}
	var names []string
	for _, n := range c.parent.activeChildren() {
		slow := c.members[n] || r.now-n.started >= r.policy.Workflows.AnnounceStepAfterMs
		if slow && n != ending && n.family == steps && c.family == steps {
			names = append(names, n.label)
		}
	}
	if c.done == 0 || c.parent.stale() || c.family == tools && !r.policy.Tools.AnnounceCompletion {
		return
	}
	text := plural(c.done, c.family.String()) + " complete."
	if c.partial {
		text = "At least " + text
	}
	if len(names) > 0 {
		text += " " + sentence("Waiting for "+listed(names[:min(few, len(names))], len(names)))
	}
	r.say(c.parent, aRemark, Polite, text)
}

// A burst counts the recent notes of siblings on one topic.
type burst struct {
	count int
	until int64
}

// holdUntil is when a note may be spoken. After a few in one window the rest
// wait for its end, where they share a sentence, for as long as they keep coming.
func (r *Runtime) holdUntil(group *node, t topic) int64 {
	if !t.bursty() || r.policy.Workflows.Steps == levelAll {
		return r.now
	}
	b := group.bursts[t]
	if b == nil {
		if group.bursts == nil {
			group.bursts = map[topic]*burst{}
		}
		b = &burst{}
		group.bursts[t] = b
	}
	if window := r.policy.DedupeWindowMs; r.now >= b.until {
		if b.count > 2*few && r.now < b.until+window {
			b.count = few
		} else {
			b.count = 0
		}
		b.until = r.now + window
	}
	if b.count++; b.count > few {
		return b.until
	}
	return r.now
}

// release lets held notes go, so that what is said next does not overtake them.
func (r *Runtime) release() {
	for _, e := range r.queue {
		e.due = min(e.due, r.now)
	}
}
