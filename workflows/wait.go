package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"
)

type waitKind int

const (
	localCall waitKind = iota
	remoteCall
	childStart
	signalOut
	// dispensable is what the next execution can do without, such as the end of a child that also reports.
	dispensable
)

// wait is a future, with what to do when it is ready.
type wait struct {
	kind   waitKind
	future workflow.Future
	then   func(workflow.Future)
}

func (r *run) await(kind waitKind, future workflow.Future, then func(workflow.Future)) {
	r.waits = append(r.waits, wait{kind: kind, future: future, then: then})
}

// isOwed matches what an execution must finish before it continues as new.
func isOwed(w wait) bool { return w.kind != dispensable }

// isMessage matches what must reach another run before this one closes.
func isMessage(w wait) bool { return w.kind == childStart || w.kind == signalOut }

func (r *run) awaits(match func(wait) bool) bool { return slices.ContainsFunc(r.waits, match) }

func (r *run) count(kind waitKind) int {
	n := 0
	for _, w := range r.waits {
		if w.kind == kind {
			n++
		}
	}
	return n
}

// wait blocks on one selector until something happens. A selector never drops
// a case, so each round has a new one.
func (r *run) wait() {
	selector := workflow.NewSelector(r.ctx)
	for i, w := range r.waits {
		selector.AddFuture(w.future, func(f workflow.Future) {
			r.waits = slices.Delete(r.waits, i, i+1)
			w.then(f)
		})
	}
	if r.setTimer(); r.timer.future != nil {
		selector.AddFuture(r.timer.future, func(workflow.Future) {
			at := r.timer.at
			r.timer = timer{}
			r.handled++
			r.machine.Tick(max(at, r.now()))
		})
	}
	if r.cancelled != nil {
		selector.AddReceive(r.cancelled, func(workflow.ReceiveChannel, bool) {})
	}
	r.signals.addTo(selector)
	selector.Select(r.ctx)
}

// timer is the one Temporal timer that serves all of the machine's deadlines.
type timer struct {
	at     int64
	future workflow.Future
	cancel workflow.CancelFunc
}

// setTimer keeps a timer that fires too early, which costs less history than replacing it.
func (r *run) setTimer() {
	at := r.machine.WakeAt()
	if at == 0 || r.timer.future != nil && r.timer.at <= at {
		return
	}
	if r.timer.cancel != nil {
		r.timer.cancel()
	}
	ctx, cancel := workflow.WithCancel(r.ctx)
	r.timer = timer{at: at, cancel: cancel, future: workflow.NewTimer(ctx, time.Duration(at-r.now())*time.Millisecond)}
}
