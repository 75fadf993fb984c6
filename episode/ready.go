package episode

import "slices"

// awaits reports whether dep keeps s from starting (R1, S3).
func (s *step) awaits(dep *step) bool {
	if s.def.JoinsAny() {
		return dep.due() || dep.running()
	}
	return !dep.settled()
}

func (s *step) ready() bool {
	if !s.due() || s.running() || slices.ContainsFunc(s.deps, s.awaits) {
		return false
	}
	return len(s.deps) == 0 || slices.ContainsFunc(s.deps, (*step).settled)
}

// busyness remembers which steps are busy. It holds until the state next changes.
type busyness map[*step]bool

// busy reports whether s is running, or due and waiting for none but busy steps.
func (b busyness) busy(s *step) bool {
	if s.running() || !s.due() {
		return s.running()
	}
	busy, known := b[s]
	if !known {
		awaited := filter(s.deps, s.awaits)
		busy = s.ready() || len(awaited) > 0 && len(filter(awaited, b.busy)) == len(awaited)
		b[s] = busy
	}
	return busy
}

// delegates are the steps that s has ever handed off to, their tails, and so on (R4).
func (m *Machine) delegates(s *step) []*step {
	others := func(steps []*step) []*step { return filter(steps, func(d *step) bool { return d != s }) }
	return reach(m.targets(s), func(d *step) []*step { return others(append(m.targets(d), d.followers()...)) })
}

func (m *Machine) targets(s *step) []*step {
	targets := make([]*step, len(s.Targets))
	for i, id := range s.Targets {
		targets[i] = m.byID[id]
	}
	return targets
}

// delegation is what the delegates of one step are doing.
type delegation struct {
	busy    []*step
	running bool
	// needed are the steps that an invited delegate depends on, directly or not.
	needed map[*step]bool
}

// holds works out which steps are held (R4), looking at each step's delegates
// once however many steps follow it. It is good until the state next changes.
type holds struct {
	m           *Machine
	busyness    busyness
	delegations map[*step]delegation
}

func (m *Machine) holds() holds {
	return holds{m: m, busyness: busyness{}, delegations: map[*step]delegation{}}
}

func (h holds) of(s *step) delegation {
	d, known := h.delegations[s]
	if known || len(s.Targets) == 0 {
		return d
	}
	delegates := h.m.delegates(s)
	d = delegation{busy: filter(delegates, h.busyness.busy), running: slices.ContainsFunc(delegates, (*step).running), needed: map[*step]bool{}}
	invited := filter(delegates, func(d *step) bool { return len(d.Invitations) > 0 })
	for _, needed := range reach(invited, func(d *step) []*step { return d.deps }) {
		d.needed[needed] = true
	}
	h.delegations[s] = d
	return d
}

// held reports whether a ready step has to wait for delegates of its dependencies.
func (h holds) held(s *step) bool {
	return len(s.Invitations) == 0 &&
		slices.ContainsFunc(s.deps, func(dep *step) bool { return len(h.of(dep).busy) > 0 }) &&
		!slices.ContainsFunc(s.deps, func(dep *step) bool { return h.of(dep).needed[s] })
}

// waitsFor returns the steps that keep a due step from starting.
func (h holds) waitsFor(s *step) (steps []*step) {
	switch {
	case s.running():
	case !s.ready():
		return filter(s.deps, s.awaits)
	case h.held(s):
		for _, dep := range s.deps {
			steps = append(steps, h.of(dep).busy...)
		}
	}
	return steps
}

// startReady starts or skips every step that may go now, and reports whether there was one.
func (m *Machine) startReady() bool {
	started := false
	var held []*step
	h := m.holds()
	for _, s := range m.s.Steps {
		switch {
		case !s.ready() || m.s.Ending != "":
		case h.held(s):
			held = append(held, s)
		default:
			m.startTurn(s)
			started, h = true, m.holds()
		}
	}
	if started {
		return true
	}
	for _, s := range h.deadlocked(held) {
		if m.s.Ending == "" && s.due() {
			m.startTurn(s)
			started = true
		}
	}
	return started
}

// deadlocked returns those held steps that wait only for one another.
func (h holds) deadlocked(held []*step) []*step {
	held = filter(held, func(s *step) bool { // most are spared the search
		return !slices.ContainsFunc(s.deps, func(dep *step) bool { return h.of(dep).running })
	})
	awaited := map[*step][]*step{}
	for _, s := range held {
		awaited[s] = reach(h.waitsFor(s), h.waitsFor)
	}
	return filter(held, func(s *step) bool {
		return !slices.ContainsFunc(awaited[s], func(other *step) bool {
			others, isHeld := awaited[other]
			return other.running() || isHeld && !slices.Contains(others, s)
		})
	})
}
