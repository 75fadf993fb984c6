package episode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/troupe-run/troupe/wire"
)

// grant is a signal that invites steps.
type grant struct {
	ID    string                     `json:"id,omitempty"`
	Steps map[string]json.RawMessage `json:"steps,omitempty"`
	// Loose is the value of a message that names no step.
	Loose   json.RawMessage `json:"loose,omitempty"`
	Message bool            `json:"message,omitempty"`
}

func grantOf(steps map[string]json.RawMessage) *grant {
	g := &grant{Steps: steps}
	//workflowcheck:ignore the order does not change the answer
	for _, v := range steps {
		_, isMessage := messageIn(v)
		g.Message = g.Message || isMessage
	}
	return g
}

func (g *grant) firstStep() string {
	if len(g.Steps) == 0 {
		return ""
	}
	return slices.Sorted(maps.Keys(g.Steps))[0]
}

func (g *grant) size() int {
	size := len(g.Loose)
	//workflowcheck:ignore the order does not change the answer
	for _, v := range g.Steps {
		size += len(v)
	}
	return size
}

// shut refuses a grant to a run that takes no more (E2, F1).
func (m *Machine) shut(g *grant) *wire.Refusal {
	switch {
	case m.s.Closed:
		return refusal(wire.RefusedEpisodeClosed, wire.Human, g.firstStep(), "the episode has closed; start a new run")
	case m.s.Ending != "":
		return refusal(wire.RefusedRunEnded, wire.Human, g.firstStep(), "the run has %s and takes no more input", m.s.Ending)
	}
	return nil
}

// checkRoom keeps the inbox small enough for the state to be carried on.
func (m *Machine) checkRoom(g *grant) *wire.Refusal {
	if len(m.s.Inbox) >= wire.MaxInbox {
		return refusal(wire.RefusedInboxFull, wire.Human, g.firstStep(),
			"the inbox holds %d signals, which is its limit; send this again later, with a new message_id", wire.MaxInbox)
	}
	size := g.size()
	for _, waiting := range m.s.Inbox {
		size += waiting.size()
	}
	if size > m.maxResult() {
		return refusal(wire.RefusedInboxFull, wire.Human, g.firstStep(),
			"the inbox would hold %d bytes, and its limit is %d MiB; send less, or send this again later with a new message_id", size, m.maxResult()>>20)
	}
	return nil
}

func (m *Machine) refuseInbox() {
	for _, g := range m.s.Inbox {
		m.refuseGrant(g, m.shut(g))
	}
	m.s.Inbox = nil
}

func (m *Machine) refuseGrant(g *grant, why *wire.Refusal) {
	why.MessageID = g.ID
	m.refuse(*why)
}

// chatTarget is where a message that names no step goes now (G5).
func (m *Machine) chatTarget() *step {
	if id := cmp.Or(m.s.Answerer, m.s.Taker); id != "" {
		return m.byID[id]
	}
	if i := slices.IndexFunc(m.s.Steps, (*step).openAgent); i >= 0 {
		return m.s.Steps[i]
	}
	return nil
}

// targetsOf lists the steps that a grant would invite now.
func (m *Machine) targetsOf(g *grant) []*step {
	if g.Loose != nil {
		if target := m.chatTarget(); target != nil {
			return []*step{target}
		}
	}
	var targets []*step
	for _, id := range slices.Sorted(maps.Keys(g.Steps)) {
		targets = append(targets, m.byID[id])
	}
	return targets
}

func (s *step) hasUnusedGrant() bool {
	return slices.ContainsFunc(s.Invitations, func(inv invitation) bool { return inv.From == wire.Human })
}

// admitNext takes the oldest admissible signal from the inbox, and reports whether there was one (G3).
func (m *Machine) admitNext() bool {
	if len(m.s.Inbox) == 0 {
		return false
	}
	b := busyness{}
	busy := filter(m.s.Steps, b.busy)
	// messagesWait is set by busy work outside the spine, and then by each older message.
	messagesWait := slices.ContainsFunc(busy, func(s *step) bool { return !s.spine })
	claimed := map[*step]bool{}
	mustWait := func(s *step) bool { return claimed[s] || b.busy(s) || slices.ContainsFunc(s.tail(), b.busy) }
	for i, g := range m.s.Inbox {
		targets := m.targetsOf(g)
		waits := slices.ContainsFunc(targets, (*step).hasUnusedGrant) ||
			len(busy) > 0 && (g.Message && messagesWait || slices.ContainsFunc(targets, mustWait))
		if !waits {
			m.s.Inbox = slices.Delete(m.s.Inbox, i, i+1)
			m.admit(g)
			return true
		}
		messagesWait = messagesWait || g.Message
		for _, s := range targets {
			claimed[s] = true
		}
	}
	return false
}

// admit invites a grant's targets (G2).
func (m *Machine) admit(g *grant) {
	targets := m.targetsOf(g)
	if len(targets) == 0 {
		m.refuseGrant(g, refusal(wire.RefusedNoChatStep, wire.Human, "",
			"no gated agent accepts input from human, so the message must name its step"))
		return
	}
	m.wake()
	m.s.Handoffs, m.s.Trail, m.s.Error = 0, nil, nil
	var said humanMessage
	for _, s := range targets {
		m.s.Count.Grant++
		inv := invitation{From: wire.Human, Value: g.Loose, Causes: causes{m.s.Count.Grant}}
		if g.Loose == nil {
			inv.Value = g.Steps[s.def.ID]
		}
		message, isMessage := messageIn(inv.Value)
		if isMessage {
			inv.MessageID = cmp.Or(g.ID, message.ID)
			if message != said {
				inv.MessageID = cmp.Or(inv.MessageID, fmt.Sprintf("message-%d", m.s.Count.Message+1))
				m.say(wire.Message{Role: wire.RoleUser, Step: s.def.ID, Text: message.Text, MessageID: inv.MessageID})
				said, m.s.Unanswered = message, inv.MessageID
			}
			inv.MessageID = m.s.Unanswered
			m.s.Chat, m.s.Taker = true, s.def.ID
		}
		s.Granted = true
		m.emit(wire.Event{Type: wire.EventGrantAdmitted, From: wire.Human, To: s.def.ID, Label: s.def.Label(),
			MessageID: cmp.Or(g.ID, inv.MessageID), Text: message.Text})
		m.invite(s, inv)
	}
}
