package episode

import "slices"

// causes are the grants that led to a turn, by their sorted numbers. They tell
// which work a failure in a chat takes with it (F2).
type causes []int

// startCause stands for the start, in the turns of the spine.
const startCause = 0

func (c causes) with(more causes) causes {
	if more.within(c) {
		return c
	}
	all := slices.Concat(c, more)
	slices.Sort(all)
	return slices.Compact(all)
}

func (c causes) within(other causes) bool {
	return !slices.ContainsFunc(c, func(n int) bool {
		_, found := slices.BinarySearch(other, n)
		return !found
	})
}

// markSpine finds the ungated steps with no gated ancestor.
func (m *Machine) markSpine() {
	var behindGate []*step
	for _, s := range m.s.Steps {
		s.spine = true
		if s.def.Gated {
			behindGate = append(behindGate, s)
		}
	}
	for _, s := range reach(behindGate, func(s *step) []*step { return s.dependants }) {
		s.spine = false
	}
}

// reach lists the given steps and all that next leads to, each once, nearest first.
func reach(from []*step, next func(*step) []*step) []*step {
	var all []*step
	known := map[*step]bool{}
	add := func(steps []*step) {
		for _, s := range steps {
			if !known[s] {
				known[s] = true
				all = append(all, s)
			}
		}
	}
	add(from)
	for i := 0; i < len(all); i++ {
		add(next(all[i]))
	}
	return all
}

func filter(steps []*step, keep func(*step) bool) []*step {
	var kept []*step
	for _, s := range steps {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// followers are the steps of the tail of s that depend on it directly.
func (s *step) followers() []*step {
	return filter(s.dependants, func(d *step) bool { return d.InScope && !d.def.Gated })
}

func (s *step) tail() []*step { return reach(s.followers(), (*step).followers) }

// enter brings s into scope, and each ungated step that this lets in (S3, S4).
func (m *Machine) enter(s *step, by causes) {
	if s.InScope {
		return
	}
	s.InScope = true
	s.Owed = s.Owed.with(by)
	for _, d := range s.dependants {
		if !d.def.Gated && (d.def.JoinsAny() || !slices.ContainsFunc(d.deps, outOfScope)) {
			m.enter(d, by)
		}
	}
}

func outOfScope(s *step) bool { return !s.InScope }

// invite makes a step and its tail due (R3).
func (m *Machine) invite(s *step, inv invitation) {
	m.enter(s, inv.Causes)
	s.Invitations = append(s.Invitations, inv)
	for _, t := range s.tail() {
		t.Owed = t.Owed.with(inv.Causes)
	}
}
