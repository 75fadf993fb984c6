package announce

import (
	"fmt"
	"math"

	"github.com/troupe-run/troupe/wire"
)

// hears reports whether work is on a level that may speak.
func (r *Runtime) hears(n *node) bool { return !n.nested || r.policy.Workflows.AnnounceNestedSteps }

func (r *Runtime) hearsStep(n *node) bool {
	return r.hears(n) && r.policy.Workflows.Steps != levelSilent
}

const quietStep = "workflows.steps or workflows.announceNestedSteps"

func (r *Runtime) stepStarted(n *node) {
	switch {
	case !r.hearsStep(n):
		r.silent(quietStep)
	case r.policy.Workflows.Steps == levelAll:
		r.say(n, aStepStart, Polite, n.label+" started.")
	default:
		r.startIfSlow(n, aStepStart, r.policy.Workflows.AnnounceStepAfterMs)
	}
}

func (r *Runtime) startIfSlow(n *node, t topic, after int64) {
	if n.place == nil {
		r.silent("maxActiveEntities")
		return
	}
	n.timer = r.after(after, func() { r.post(note{n, n.label + " started.", n.seq}, t, Polite) })
}

func (r *Runtime) stepEnded(n *node, s status, e *wire.Event) {
	w := r.policy.Workflows
	if s == failed {
		r.stepFailed(n, e)
		return
	}
	switch slow := n.startSpoken || r.now-n.started >= w.AnnounceStepAfterMs; {
	case !r.hearsStep(n):
		r.silent(quietStep)
	case w.Steps == levelLongRunning && !slow:
		r.silent("workflows.announceStepAfterMs")
	case e.Announcement != "":
		r.say(n, aRemark, Polite, wording(e, ""))
	case s == rejected:
		r.say(n, aRemark, Polite, n.label+" rejected.")
	case n.cohort != nil:
		r.silent("summed up with its siblings")
	case s == interrupted:
		r.say(n, aStepStop, Polite, n.label+" interrupted.")
	default:
		r.say(n, aStepEnd, Polite, n.label+" complete.")
	}
	switch {
	case n.failedItems == 0 || w.Steps == levelSilent:
	case n.inItem:
		n.parent.failedItems += n.failedItems
	default:
		r.say(n, aRemark, Polite, fmt.Sprintf("%s of %s failed.", plural(n.failedItems, "item"), n.label))
	}
}

func (r *Runtime) stepFailed(n *node, e *wire.Event) {
	w := r.policy.Workflows
	text, t := n.label+" failed.", aStepFailure
	if n.failedItems > 0 {
		text += " " + plural(n.failedItems, "item") + " failed."
	}
	if e.Announcement != "" {
		text, t = wording(e, ""), aRemark
	}
	switch {
	case w.Steps == levelSilent:
		r.passAlarm(n)
		r.silent("workflows.steps")
	case n.inItem && !w.AnnounceNestedSteps:
		n.parent.failedItems++
		r.silent("summed up with its loop")
	default:
		// The step's name says more than "Response failed.", if that has not been heard yet.
		if r.withdraw(PolicySilent, "its step has failed too",
			func(t topic) bool { return t == aReplyFailure || t == aToolFailure },
			func(cause *node) bool { return cause.parent == n }) {
			n.alarmed = false
		}
		r.alarm(n, t, text)
	}
}

// alarm speaks a failure. It interrupts, unless the failure of a child already
// has, or it is only that of a loop's item.
func (r *Runtime) alarm(n *node, t topic, text string) {
	channel := r.policy.ErrorChannel
	if n.alarmed || n.inItem {
		channel = Polite
	}
	n.alarmed = !n.inItem
	r.passAlarm(n)
	r.say(n, t, channel, text)
}

func (r *Runtime) passAlarm(n *node) {
	if n.alarmed && n.parent != r.root {
		n.parent.alarmed = true
	}
}

func (r *Runtime) progress(n *node, e *wire.Event, audible bool) {
	if !audible {
		r.silent("announceProgress, or the work is quiet")
		return
	}
	text := n.label
	if e.Progress != nil {
		text += fmt.Sprintf(", %d percent", int(math.Round(*e.Progress*100)))
	}
	switch message := oneLine(e.Message, maxRemark); {
	case message != "":
		text += ": " + message
	case e.Progress == nil:
		text += " continues"
	}
	r.drop(n, "newer progress replaced it", aProgress)
	r.say(n, aProgress, Polite, sentence(text))
}
