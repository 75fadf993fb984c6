package episode

import (
	"slices"

	"github.com/troupe-run/troupe/wire"
)

// advance does all that can be done without another event, and then says what the run waits for.
func (m *Machine) advance() {
	for !m.Ended() {
		m.pumpLoops()
		switch {
		case m.s.Ending != "":
			m.windDown()
			return
		case m.s.Suspended || !m.startReady() && !m.admitNext():
			m.rest()
			return
		}
	}
}

func (m *Machine) anyRunning() bool { return slices.ContainsFunc(m.s.Steps, (*step).running) }

// failRun starts nothing new, and lets running steps finish (F1).
func (m *Machine) failRun(failure *wire.Failure) {
	if m.s.Ending == "" {
		m.s.Ending, m.s.Error = wire.Failed, failure
		m.refuseInbox()
	}
}

// windDown cancels the turns that wait for a person, and ends the run once none is left.
func (m *Machine) windDown() {
	for _, s := range m.s.Steps {
		if s.running() && s.Turn.waits() {
			m.cancelTurn(s)
		}
	}
	switch {
	case !m.anyRunning():
		m.end(m.s.Ending)
	case m.s.Suspended:
		m.pause(wire.Operator, "Paused by an operator, and a step has failed. Resume it to let the other steps finish, or stop it.")
	default:
		m.wake()
	}
}

func (m *Machine) cancelTurn(s *step) {
	m.cancel(s.Turn)
	s.Status = wire.StepCancelled
}

// rest sets the status of a run that has started all that it can.
func (m *Machine) rest() {
	running := m.anyRunning()
	switch {
	case !running && (!m.episode || m.s.Closed) && !slices.ContainsFunc(m.s.Steps, (*step).ready):
		m.end(wire.Completed)
	case m.s.Suspended:
		m.s.IdleAt = 0
		m.pause(wire.Operator, "Paused by an operator. Nothing new starts until it is resumed.")
	case m.anyCallActive():
		m.wake()
	case running:
		m.pause(wire.AwaitingHuman, m.describeQuestions())
	default:
		m.idle()
	}
}

// idle handles an open episode with nothing to do (F3, W1 to W3).
func (m *Machine) idle() {
	settings := m.s.Graph.Settings.Episode
	waiting, detail := m.describeIdle()
	switch {
	case !m.s.Chat && m.anyRejected():
		m.end(wire.Completed)
	case !m.s.Chat && settings.OnStall == "fail":
		m.stall("nothing is left to run and no step has closed the episode; give it a terminal step, or have an agent finish it")
	default:
		if settings.IdleTimeoutS > 0 && m.s.IdleAt == 0 {
			m.s.IdleAt = m.s.Now + milliseconds(settings.IdleTimeoutS)
		}
		m.pause(waiting, detail)
	}
}

func (m *Machine) idledOut() {
	if m.s.Chat {
		m.s.Outcome = wire.OutcomeIdle
		m.end(wire.Completed)
		return
	}
	m.stall("nothing moved the run within settings.episode.idle_timeout_s. " + m.s.Detail)
}

func (m *Machine) stall(message string) {
	m.failRun(&wire.Failure{Code: wire.CodeStalled, Message: message})
	m.end(wire.Failed)
}

func milliseconds(seconds float64) int64 { return int64(min(seconds, 3e9) * 1000) }

func (m *Machine) anyRejected() bool {
	return slices.ContainsFunc(m.s.Steps, func(s *step) bool { return s.SkipReason == wire.SkipRejected })
}

func (m *Machine) pause(waiting, detail string) {
	changed := m.s.Status != wire.Paused || m.s.Waiting != waiting || m.s.Detail != detail
	m.s.Status, m.s.Waiting, m.s.Detail = wire.Paused, waiting, detail
	if changed {
		m.emit(wire.Event{Type: wire.EventRunPaused, Waiting: waiting, Message: detail})
	}
}

// wake marks a paused run as running, unless an operator holds it.
func (m *Machine) wake() {
	if m.s.Status == wire.Paused && !m.s.Suspended {
		m.s.Status, m.s.Waiting, m.s.Detail, m.s.IdleAt = wire.Running, "", "", 0
		m.emit(wire.Event{Type: wire.EventRunResumed})
	}
}

// end gives the run its last status, and skips the steps that never had a turn (E3, F1).
func (m *Machine) end(status wire.RunStatus) {
	m.s.Ending, m.s.Suspended = status, false
	m.refuseInbox()
	for _, s := range m.s.Steps {
		switch {
		case s.Status != wire.StepPending:
		case s.InScope:
			m.skip(s, wire.SkipBlocked)
		default:
			m.skip(s, wire.SkipOutOfScope)
		}
	}
	m.s.Status, m.s.Waiting, m.s.Detail, m.s.IdleAt = status, "", "", 0
	if status == wire.Completed {
		m.s.Error = nil
		if m.s.Outcome == "" && m.anyRejected() {
			m.s.Outcome = wire.OutcomeRejected
		}
		m.chooseOutput()
	}
	m.emit(runEnding(status, m.label(), m.s.Outcome, m.s.Error))
}

func (m *Machine) chooseOutput() {
	if m.episode {
		return
	}
	for _, s := range slices.Backward(m.s.Steps) {
		if s.Result != nil && len(s.dependants) == 0 {
			m.s.Output = s.Result
			return
		}
	}
}
