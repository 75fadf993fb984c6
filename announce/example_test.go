package announce_test

import (
	"fmt"

	"github.com/troupe-run/troupe/announce"
	"github.com/troupe-run/troupe/wire"
)

func Example() {
	policy, _ := announce.Preset("balanced")
	r := announce.New(policy, func(o announce.Output) {
		if o.Kind == announce.KindAnnouncement {
			fmt.Println(o.At, o.Channel, o.Text)
		}
	})
	r.Dispatch(wire.Event{Type: wire.EventRunStarted, RunID: "report"})
	r.Dispatch(wire.Event{Type: wire.EventStepStarted, RunID: "report", StepID: "sources", Label: "Collect sources"})
	r.Dispatch(wire.Event{Type: wire.EventStepFailed, At: 3000, RunID: "report", StepID: "sources"})
	r.Dispatch(wire.Event{Type: wire.EventRunFailed, At: 3000, RunID: "report"})
	for at, due := r.Next(); due; at, due = r.Next() {
		r.Advance(at)
	}
	// Output:
	// 2000 polite Collect sources started.
	// 3000 assertive Collect sources failed.
	// 3000 polite Run failed. 1 step failed.
}
