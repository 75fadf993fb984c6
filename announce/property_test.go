package announce_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupe-run/troupe/announce"
	"github.com/troupe-run/troupe/wire"
)

var presets = []string{"minimal", "balanced", "verbose"}

// A source writes a random, well-formed stream. Ids serve as labels and text,
// so that an announcement shows whom it is about.
type source struct {
	*rand.Rand
	events []wire.Event
	at     int64
	ids    int
	// replaced maps the index of each retry to the events of the attempt that it replaced.
	replaced map[int][]wire.Event
}

func (s *source) emit(eventType string, e wire.Event) {
	s.at += []int64{0, 0, 0, 30, 700, 2500}[s.IntN(6)]
	e.Type, e.At = eventType, s.at
	s.events = append(s.events, e)
}

func (s *source) id() string {
	s.ids++
	return fmt.Sprintf("N%dN", s.ids)
}

// attempts writes work until it is not retried.
func (s *source) attempts(family string, e wire.Event, instance func(*wire.Event) (now, next *string), body func(wire.Event)) {
	from := len(s.events)
	s.emit(family+".started", e)
	for {
		body(e)
		if s.IntN(3) > 0 {
			break
		}
		if s.IntN(3) == 0 {
			s.emit(family+".failed", e)
		}
		now, next := instance(&e)
		*next = s.id()
		s.emit(family+".retrying", e)
		s.replaced[len(s.events)-1] = s.events[from:]
		from, *now, *next = len(s.events), *next, ""
	}
	s.emit(family+[]string{".completed", ".completed", ".failed", ".interrupted"}[s.IntN(4)], e)
}

func (s *source) run(parent wire.Event, depth int) {
	e := wire.Event{RunID: s.id(), RunInstanceID: s.id(), ParentRunID: parent.RunID, ParentRunInstanceID: parent.RunInstanceID, ParentStepID: parent.StepID}
	s.attempts("run", e, func(e *wire.Event) (_, _ *string) { return &e.RunInstanceID, &e.NextRunInstanceID }, func(e wire.Event) {
		for range s.IntN(4) {
			s.step(wire.Event{RunID: e.RunID, RunInstanceID: e.RunInstanceID}, depth)
		}
	})
}

func (s *source) step(parent wire.Event, depth int) {
	e := wire.Event{RunID: parent.RunID, RunInstanceID: parent.RunInstanceID, StepID: s.id(), StepInstanceID: s.id(), ParentStepID: parent.StepID}
	s.attempts("step", e, func(e *wire.Event) (_, _ *string) { return &e.StepInstanceID, &e.NextStepInstanceID }, func(e wire.Event) {
		for range s.IntN(3) {
			s.child(e, depth)
		}
	})
}

func (s *source) child(e wire.Event, depth int) {
	switch kind := s.IntN(6); {
	case kind == 0 && depth < 2:
		s.step(e, depth+1)
	case kind == 1 && depth < 2:
		s.run(e, depth+1)
	case kind == 2:
		e.ToolID = s.id()
		s.emit(wire.EventToolStarted, e)
		s.emit(wire.EventToolCompleted, e)
	case kind == 3:
		e.ApprovalID = s.id()
		s.emit(wire.EventApprovalRequested, e)
		s.emit(wire.EventApprovalResolved, e)
	default:
		e.ResponseID, e.ResponseInstanceID = s.id(), s.id()
		s.attempts("response", e, func(e *wire.Event) (_, _ *string) { return &e.ResponseInstanceID, &e.NextResponseInstanceID }, func(e wire.Event) {
			e.Delta = strings.Repeat("Said "+e.ResponseInstanceID+". ", 4)
			s.emit(wire.EventResponseDelta, e)
		})
	}
}

func randomSource(seed uint64) *source {
	s := &source{Rand: rand.New(rand.NewPCG(seed, 0)), replaced: map[int][]wire.Event{}}
	s.run(wire.Event{}, 0)
	return s
}

func TestDuplicatedAndLateEventsOfAReplacedAttemptNeverSpeak(t *testing.T) {
	injected := 0
	for seed := range uint64(600) {
		s := randomSource(seed)
		var noisy, late []wire.Event
		for i, e := range s.events {
			noisy, late = append(noisy, e), append(late, s.replaced[i]...)
			for len(late) > 0 && s.IntN(2) == 0 {
				again := late[s.IntN(len(late))]
				again.At = e.At - int64(s.IntN(2))*min(e.At, 500)
				noisy = append(noisy, again)
			}
		}
		p := policy(t, presets[seed%3], "")
		clean, disturbed := listen(p).hear(s.events), listen(p).hear(noisy)
		require.Empty(t, clean.faults, "seed %d", seed)
		require.Equal(t, clean.texts(), disturbed.texts(), "seed %d", seed)
		require.Equal(t, clean.heard, disturbed.heard, "seed %d", seed)
		require.Equal(t, clean.Snapshot(), disturbed.Snapshot(), "seed %d", seed)
		require.Len(t, disturbed.faults, len(noisy)-len(s.events), "seed %d", seed)
		injected += len(disturbed.faults)
	}
	require.Greater(t, injected, 5000)
}

func TestNothingOfAReplacedAttemptIsSpokenAfterItsRetry(t *testing.T) {
	for seed := range uint64(200) {
		s := randomSource(seed)
		l := listen(policy(t, "verbose", `{"minimumGapMs": 1000}`)).hear(s.events)
		l.texts()
		for i, replaced := range s.replaced {
			retry := s.events[i]
			own := []string{retry.RunID, retry.StepID, ""}
			for _, e := range replaced {
				for _, name := range []string{e.RunID, e.StepID, e.ToolID, e.ApprovalID, e.ResponseInstanceID} {
					spoken := func(o announce.Output) bool { return o.At >= retry.At && strings.Contains(o.Text, name) }
					require.False(t, !slices.Contains(own, name) && slices.ContainsFunc(l.heard, spoken), "seed %d: %s", seed, name)
				}
			}
		}
	}
}

func TestAnyOrderOfEventsKeepsTimeAndGaps(t *testing.T) {
	for seed := range uint64(1000) {
		s := randomSource(seed)
		for range s.IntN(len(s.events)) {
			i, j := s.IntN(len(s.events)), s.IntN(len(s.events))
			s.events = slices.Insert(s.events, i, s.events[j])
			if s.IntN(30) == 0 {
				s.events[j].Type = wire.EventGap
			}
		}
		p := policy(t, presets[seed%3], fmt.Sprintf(`{"maxActiveEntities": %d}`, 1+s.IntN(8)))
		l := listen(p).hear(s.events)
		l.texts()
		last, lastPolite := int64(0), -p.MinimumGapMs
		for _, o := range l.heard {
			require.NotEmpty(t, o.Text, "seed %d", seed)
			require.GreaterOrEqual(t, o.At, last, "seed %d", seed)
			if last = o.At; o.Channel == announce.Polite {
				require.GreaterOrEqual(t, o.At, lastPolite+p.MinimumGapMs, "seed %d", seed)
				lastPolite = o.At
			}
		}
	}
}

func TestHowTextIsSplitIntoDeltasDoesNotChangeItsSentences(t *testing.T) {
	text := []rune("# Hello!\nIt costs 3.50, e.g. with **tax.** Ask [who? Yes](https://a.b/C?d). Fine etc. 5 more.\n\n1. `x_y` is _it_.\n2. 你好。再见")
	sentences := func(size func() int) []string {
		l := listen(policy(t, "", ""))
		l.Dispatch(wire.Event{Type: wire.EventResponseStarted, ResponseID: "m"})
		for rest := text; len(rest) > 0; {
			n := min(size(), len(rest))
			l.Dispatch(wire.Event{Type: wire.EventResponseDelta, ResponseID: "m", Delta: string(rest[:n])})
			rest = rest[n:]
		}
		l.Dispatch(wire.Event{Type: wire.EventResponseCompleted, ResponseID: "m", Text: string(text)})
		return l.texts()
	}
	want := []string{"Hello!", "It costs 3.50, e.g. with tax.", "Ask who?", "Yes.", "Fine etc. 5 more.", "1: x_y is it.", "2: 你好。", "再见", "Response complete."}
	require.Equal(t, want, sentences(func() int { return len(text) }))
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		require.Equal(t, want, sentences(func() int { return 1 + random.IntN(9) }), "seed %d", seed)
	}
}

func FuzzTranscribe(f *testing.F) {
	f.Add(`{"type":"response.started","responseId":"m"}
{"type":"response.text.delta","at":1.5,"responseId":"m","delta":"1. **a** [b](c). D\n| e"}
{"type":"response.completed","at":9,"responseId":"m","text":"\u00e9_","error":{"a":[]}}`)
	f.Add(`{"type":"gap"}
{"type":"step.failed","runId":"r","stepId":"].a[1].b","item":1,"progress":0}`)
	f.Fuzz(func(t *testing.T, input string) {
		require.NoError(t, announce.Transcribe(strings.NewReader(input), policy(t, "verbose", ""), func(o announce.Output) {
			require.NotEqual(t, o.Text == "", o.Reason == "", "%+v", o)
			require.Equal(t, o.Reason.Fault(), o.Line > 0)
		}))
	})
}
