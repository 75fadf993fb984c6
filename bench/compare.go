//go:build linux

package main

import (
	"fmt"

	"go.temporal.io/sdk/client"

	"github.com/troupe-run/troupe"
)

// entrant is one chain on one engine.
type entrant struct {
	name    string
	steps   int
	run     func() float64
	samples []float64
}

func (e *entrant) perStep() float64 { return median(e.samples) / float64(e.steps) }

// compare gives every entrant a turn in each round, so that a slow spell of the machine falls on all alike.
func compare(l *lab) {
	n := *steps
	var entrants []*entrant
	enter := func(name string, steps int, run func() float64) *entrant {
		entrants = append(entrants, &entrant{name: name, steps: steps, run: run})
		return entrants[len(entrants)-1]
	}
	ours := func(name string, c *troupe.Client, steps int, step func(string) object) *entrant {
		start := startOf(chain(steps, step))
		return enter(name, steps, func() float64 { return l.timeRun(c, start, steps) })
	}
	temporal := l.dial(l.dev())
	c := troupe.NewClient(temporal, troupe.Options{})
	lua := ours("Troupe, Lua", c, n, luaStep)
	longLua := ours("Troupe, Lua", c, 10*n, luaStep)
	tools := ours("Troupe, tool calls", c, n, toolStep)
	bare := enter("Bare activities, same server", n, l.bareActivities(temporal, n))
	var stock, memory, dbos *entrant
	if *peers {
		_, onStock := l.worker(l.stockServer())
		stock = ours("Troupe, tool calls, on temporal server start-dev", onStock, n, toolStep)
		runMemory, runCheckpointed, runDBOS := l.otherEngines(n)
		memory = enter("LangGraph JS, no checkpointer", n, runMemory)
		enter("LangGraph JS, PostgreSQL", n, runCheckpointed)
		dbos = enter("DBOS Go, PostgreSQL", n, runDBOS)
	}
	chat := &chatMeter{lab: l, temporal: temporal, run: must(c.Start(l.ctx, "", startOf(chatGraph)))}
	race(entrants, func() { chat.talk(max(n/4, 2)) })

	for _, e := range entrants {
		figure(fmt.Sprintf("%s (%d steps)", e.name, e.steps), e.perStep(), "ms a step")
	}
	chat.report()
	fmt.Println()
	if *peers {
		l.target("Lua / LangGraph with no checkpointer", lua.perStep()/memory.perStep(), 1, "x")
		l.target("Lua / DBOS", lua.perStep()/dbos.perStep(), 1, "x")
		l.target("Tool calls, embedded server / start-dev", tools.perStep()/stock.perStep(), 0.4, "x")
	}
	l.target("Tool calls / bare activities", tools.perStep()/bare.perStep(), 1.2, "x")
	l.target("Chat message / bare activity", median(chat.samples)/bare.perStep(), 3, "x")
	l.target(fmt.Sprintf("A step among %d / a step among %d", 10*n, n), longLua.perStep()/lua.perStep(), 1.5, "x")
}

func race(entrants []*entrant, eachRound func()) {
	progress("Warming up.")
	for _, e := range entrants {
		e.run()
	}
	for round := range *rounds {
		progress("Round %d of %d.", round+1, *rounds)
		for _, e := range entrants {
			e.samples = append(e.samples, e.run())
		}
		eachRound()
	}
}

// chatMeter times a chat's messages, and measures what each adds to its history.
type chatMeter struct {
	*lab
	temporal               client.Client
	run                    *troupe.Run
	samples, events, bytes []float64
}

func (m *chatMeter) talk(messages int) {
	before := must(m.temporal.DescribeWorkflowExecution(m.ctx, m.run.ID(), "")).WorkflowExecutionInfo
	for range messages {
		m.samples = append(m.samples, must(m.timeMessage(m.run, len(m.samples))))
		after := must(m.temporal.DescribeWorkflowExecution(m.ctx, m.run.ID(), "")).WorkflowExecutionInfo
		if after.Execution.RunId == before.Execution.RunId {
			m.events = append(m.events, float64(after.HistoryLength-before.HistoryLength))
			m.bytes = append(m.bytes, float64(after.HistorySizeBytes-before.HistorySizeBytes))
		}
		before = after
	}
}

func (m *chatMeter) report() {
	figure(fmt.Sprintf("Chat message, median of %d", len(m.samples)), median(m.samples), "ms")
	figure("Chat message, 99th percentile", percentile(m.samples, 99), "ms")
	figure("History of a chat turn, mean", mean(m.events), "events")
	figure("History of a chat turn, mean", mean(m.bytes), "bytes")
}
