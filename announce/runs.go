package announce

import (
	"cmp"
	"slices"
	"strings"

	"github.com/troupe-run/troupe/wire"
)

// A story is what is known of one attempt of a run.
type story struct {
	tally *tally
	// boundary is set once "Response complete." has been spoken.
	boundary bool
	// told is the wait that a reply or a request last made plain, at toldAt.
	told   string
	toldAt int64
	// waiting is what a paused run waits for, and state the words for that or for its end.
	waiting, state string
}

func (r *Runtime) hearsRun(n *node) bool { return r.hears(n) && r.policy.Workflows.Runs != levelSilent }

const quietRun = "workflows.runs or workflows.announceNestedSteps"

func childName(run *node) string {
	if run.nested {
		return run.label
	}
	return ""
}

func runName(run *node) string { return cmp.Or(childName(run), "Run") }

func (r *Runtime) runStarted(n *node) {
	r.sayIf(r.hearsRun(n) && r.policy.Workflows.Runs == levelAll, n, runName(n)+" started.")
}

func (r *Runtime) sayIf(audible bool, run *node, text string) {
	if audible {
		r.say(run, aRemark, Polite, text)
	} else {
		r.silent(quietRun)
	}
}

func (r *Runtime) runEnded(n *node, e *wire.Event) {
	counts := n.story.tally.words()
	verb := map[status]string{completed: " complete.", failed: " failed.", interrupted: " interrupted."}[n.status]
	text := wording(e, strings.TrimSpace(runName(n)+verb+" "+counts))
	n.story.state = text
	switch {
	case n.status == failed && r.policy.Workflows.Runs != levelSilent && (r.hears(n) || !n.inItem):
		r.alarm(n, aRemark, text)
	case n.status == failed:
		r.passAlarm(n)
		r.silent(quietRun)
	case n.status == completed && counts == "" && e.Announcement == "" && r.markedBoundary(n):
		r.silent("the response's end has said so")
	default:
		r.sayIf(r.hearsRun(n), n, text)
	}
	r.release()
}

func (r *Runtime) markedBoundary(run *node) bool {
	return run.story.boundary || slices.ContainsFunc(r.queue, func(e *entry) bool {
		return e.topic == aReplyEnd && e.notes[0].owner.scope == run
	})
}

func (t *tally) words() string {
	var parts []string
	for _, s := range []status{completed, failed, rejected} {
		if t[s] > 0 {
			parts = append(parts, plural(t[s], "step")+" "+s.String())
		}
	}
	return sentence(strings.Join(parts, ", "))
}

// tell notes that a reply or a request has made a wait plain.
func (r *Runtime) tell(n *node, wait string) {
	for run := n.scope; run != nil; run = run.scope {
		run.story.told, run.story.toldAt = wait, r.now
	}
}

func (r *Runtime) paused(n *node, e *wire.Event) {
	s := n.story
	s.waiting, s.state = e.Waiting, sentence(cmp.Or(oneLine(e.Message, maxRemark), waitWords[e.Waiting], "Run paused."))
	if e.Waiting == wire.AwaitingHuman {
		// Work that waits for a person is not slow.
		n.walk(func(work *node) { r.stop(work.timer) })
	}
	if s.told != "" && (s.told == e.Waiting || e.Waiting == "") && r.now-s.toldAt <= r.policy.DedupeWindowMs {
		r.silent("a reply or request has just said so")
	} else {
		r.sayIf(r.hearsRun(n), n, s.state)
	}
}

var waitWords = map[string]string{
	wire.AwaitingChat:  "Waiting for a message.",
	wire.AwaitingGrant: "Waiting for a grant.",
	wire.AwaitingHuman: "Waiting for an answer.",
	wire.Operator:      "Paused by an operator.",
}

func (r *Runtime) resumed(n *node) {
	audible := r.policy.Workflows.Runs == levelAll || n.story.waiting == wire.Operator
	n.story.waiting, n.story.state, n.story.told = "", "", ""
	n.lastText = ""
	r.sayIf(audible && r.hearsRun(n), n, runName(n)+" resumed.")
}

// remark takes the events that change no record.
func (r *Runtime) remark(e *wire.Event) *fault {
	run, bad := r.current(runs, e, r.root)
	if bad != nil {
		return bad
	}
	everyStep := r.policy.Workflows.Steps == levelAll && r.hears(run)
	switch e.Type {
	case wire.EventStepSkipped:
		n := newNode(key{steps, e.RunID, e.StepID}, "", run)
		n.nested = n.nested || e.ParentStepID != "" || e.Item != nil
		if everyStep && r.hears(n) && e.Reason != wire.SkipOutOfScope {
			r.say(n, aStepSkip, Polite, labelOf(e, e.StepID)+" skipped.")
		} else {
			r.silent(quietStep)
		}
	case wire.EventHandoff:
		r.sayIf(everyStep, run, sentence(r.stepName(e.RunID, e.From)+" hands off to "+labelOf(e, e.To)))
	case wire.EventRefused:
		// An agent corrects its own refused handoff, but a person must hear of theirs.
		r.sayIf(everyStep || e.From == wire.Human, run, sentence("Refused: "+oneLine(cmp.Or(e.Message, e.Code), maxRemark)))
	case wire.EventEpisodeClosed:
		r.sayIf(r.hearsRun(run) && r.policy.Workflows.Runs == levelAll, run, "Episode closed.")
	case wire.EventGrantAdmitted:
		run.story.told = ""
	}
	return nil
}

func (r *Runtime) stepName(runID, stepID string) string {
	if n := r.nodes[key{steps, runID, stepID}]; n != nil {
		return n.label
	}
	return oneLine(stepID, maxLabel)
}
