package announce_test

import (
	"bytes"
	"encoding/json"
	"iter"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupe-run/troupe/announce"
	"github.com/troupe-run/troupe/wire"
)

const million = 1_000_000

// workload is one long run: in each round an agent's turn with a tool call and
// a streamed reply, and an item of a loop.
func workload(size int) iter.Seq[wire.Event] {
	return func(yield func(wire.Event) bool) {
		sent := 0
		emit := func(eventType string, e wire.Event) {
			sent++
			e.Type, e.At, e.Seq, e.RunID, e.RunInstanceID = eventType, int64(sent)*20, int64(sent), "r", "1"
			if sent <= size && !yield(e) {
				size = 0
			}
		}
		emit(wire.EventRunStarted, wire.Event{})
		emit(wire.EventStepStarted, wire.Event{StepID: "loop", StepInstanceID: "1"})
		for round := 0; sent < size; round++ {
			id := strconv.Itoa(round)
			turn := wire.Event{StepID: "agent", StepInstanceID: id, Label: "Agent"}
			tool, reply := turn, turn
			tool.ToolID, reply.ResponseID = id, id
			emit(wire.EventStepStarted, turn)
			emit(wire.EventToolStarted, tool)
			emit(wire.EventToolCompleted, tool)
			emit(wire.EventResponseStarted, reply)
			for _, reply.Delta = range []string{"Your **order** has ", "shipped. Anything else?"} {
				emit(wire.EventResponseDelta, reply)
			}
			reply.Delta = ""
			emit(wire.EventResponseCompleted, reply)
			emit(wire.EventStepCompleted, turn)
			item := wire.Event{StepID: "loop[" + id + "].get", StepInstanceID: "1", ParentStepID: "loop", Item: &round}
			emit(wire.EventStepStarted, item)
			emit(wire.EventStepCompleted, item)
		}
	}
}

// endless starts steps, tools and requests, and never ends any.
func endless(size int) iter.Seq[wire.Event] {
	return func(yield func(wire.Event) bool) {
		types := []string{wire.EventStepStarted, wire.EventToolStarted, wire.EventApprovalRequested}
		e := wire.Event{Type: wire.EventRunStarted, RunID: "r"}
		for i := 0; i < size && yield(e); i++ {
			id := strconv.Itoa(i / 3)
			e = wire.Event{Type: types[i%3], At: int64(i), RunID: "r", StepID: id, ToolID: id, ApprovalID: id}
		}
	}
}

func liveBytes() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// BenchmarkDispatch reports the memory that is live after a tenth of a million events, and after all.
func BenchmarkDispatch(b *testing.B) {
	for _, c := range []struct {
		name, preset string
		events       func(int) iter.Seq[wire.Event]
	}{{"balanced", "balanced", workload}, {"verbose", "verbose", workload}, {"endless", "balanced", endless}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				before, seen := liveBytes(), 0
				r := announce.New(policy(b, c.preset, ""), func(announce.Output) {})
				for e := range c.events(million) {
					r.Dispatch(e)
					if seen++; seen == million/10 {
						b.ReportMetric((liveBytes()-before)/1e6, "MB@100k")
					}
				}
				b.ReportMetric((liveBytes()-before)/1e6, "MB@1M")
				runtime.KeepAlive(r)
			}
			b.ReportMetric(float64(b.N)*million/b.Elapsed().Seconds(), "events/s")
		})
	}
}

func BenchmarkTranscribe(b *testing.B) {
	var lines bytes.Buffer
	for e := range workload(million) {
		require.NoError(b, json.NewEncoder(&lines).Encode(e))
	}
	for b.Loop() {
		require.NoError(b, announce.Transcribe(bytes.NewReader(lines.Bytes()), policy(b, "balanced", ""), func(o announce.Output) {
			if o.Reason.Fault() {
				b.Fatal(o)
			}
		}))
	}
	b.ReportMetric(float64(b.N)*million/b.Elapsed().Seconds(), "events/s")
}
