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

// holders returns the busy delegates that hold a ready step back (R4).
func (m *Machine) holders(s *step, b busyness) []*step {
	if len(s.Invitations) > 0 {
		return nil
	}
	var delegates []*step
	for _, dep := range s.deps {
		if len(dep.Targets) > 0 {
			delegates = append(delegates, m.delegates(dep)...)
		}
	}
	holders := filter(delegates, b.busy)
	if len(holders) == 0 {
		return nil
	}
	invited := filter(delegates, func(d *step) bool { return len(d.Invitations) > 0 })
	if slices.Contains(reach(invited, func(d *step) []*step { return d.deps }), s) {
		return nil
	}
	return holders
}

// startReady starts or skips every step that may go now, and reports whether there was one.
func (m *Machine) startReady() bool {
	started := false
	var held []*step
	for _, s := range m.s.Steps {
		switch {
		case !s.ready() || m.s.Ending != "":
		case len(m.holders(s, busyness{})) > 0:
			held = append(held, s)
		default:
			m.startTurn(s)
			started = true
		}
	}
	if started {
		return true
	}
	for _, s := range m.deadlocked(held) {
		if m.s.Ending == "" && s.due() {
			m.startTurn(s)
			started = true
		}
	}
	return started
}

// deadlocked returns those held steps that wait only for one another.
func (m *Machine) deadlocked(held []*step) []*step {
	b := busyness{}
	waitsFor := func(s *step) []*step {
		switch {
		case s.running():
			return nil
		case s.ready():
			return m.holders(s, b)
		}
		return filter(s.deps, s.awaits)
	}
	awaited := map[*step][]*step{}
	for _, s := range held {
		awaited[s] = reach(waitsFor(s), waitsFor)
	}
	return filter(held, func(s *step) bool {
		return !slices.ContainsFunc(awaited[s], func(other *step) bool {
			others, isHeld := awaited[other]
			return other.running() || isHeld && !slices.Contains(others, s)
		})
	})
}
