//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
)

func longChat(l *lab) {
	worker, c := l.worker(l.dev())
	run := must(c.Start(l.ctx, "", startOf(chatGraph)))
	samples, tenth := make([]float64, *messages), *messages/10
	for i := range samples {
		samples[i] = must(l.timeMessage(run, i))
		if done := i + 1; done%tenth == 0 {
			progress("%d messages; the latest %d took %.1f ms each.", done, tenth, mean(samples[done-tenth:done]))
		}
	}
	first, last := mean(samples[:tenth]), mean(samples[len(samples)-tenth:])
	figure(fmt.Sprintf("First %d messages, mean", tenth), first, "ms")
	figure(fmt.Sprintf("Last %d of %d, mean", tenth, len(samples)), last, "ms")
	figure("Slowest message", slices.Max(samples), "ms")
	figure("Worker's peak memory", peakMB(worker), "MB")
	l.target("Last / first", last/first, 1.5, "x")
}

func sleepers(l *lab) {
	worker, c := l.worker(l.dev())
	start, name := startOf(chatGraph), func(i int) string { return fmt.Sprint("sleeper-", i) }
	group, ctx := errgroup.WithContext(l.ctx)
	group.SetLimit(8)
	for i := 0; i < *chats && ctx.Err() == nil; i++ {
		group.Go(func() error {
			run, err := c.Start(ctx, name(i), start)
			if err == nil {
				_, err = l.timeMessage(run, 0)
			}
			return err
		})
		if (i+1)%(*chats/10) == 0 {
			progress("%d chats; the worker's peak is %.0f MB.", i+1, peakMB(worker))
		}
	}
	check(group.Wait())
	var samples []float64
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(*chats)[:min(*chats, 200)] {
		samples = append(samples, must(l.timeMessage(c.Run(name(i)), 1)))
	}
	figure(fmt.Sprintf("Waking one of %d chats, median of %d", *chats, len(samples)), median(samples), "ms")
	l.target("Waking one, slowest", slices.Max(samples), 1000, "ms")
	l.target("Worker's peak memory", peakMB(worker), 500, "MB")
}

func loop(l *lab) {
	worker, c := l.worker(l.dev())
	over := func(n int) float64 {
		list := make([]int, n)
		for i := range list {
			list[i] = i
		}
		start := startOf(loopGraph)
		start.TriggerPayload = must(json.Marshal(object{"items": list}))
		return l.timeRun(c, start, n)
	}
	small := &entrant{run: func() float64 { return over(*items / 10) }}
	large := &entrant{run: func() float64 { return over(*items) }}
	race([]*entrant{small, large}, func() {})
	figure(fmt.Sprintf("%d Lua items", *items/10), median(small.samples)/1000, "s")
	l.target(fmt.Sprintf("%d Lua items", *items), median(large.samples)/1000, 10, "s")
	l.target("Ten times the items", median(large.samples)/median(small.samples), 12, "x")
	l.target("Worker's peak memory", peakMB(worker), 1000, "MB")
}

// warmStart times whole commands, each of which starts and stops the embedded server.
func warmStart(l *lab) {
	l.write("small.json", chain(3, luaStep))
	var memory []float64
	once := func() float64 {
		cmd := l.command(l.troupe, "run", "small.json")
		ms := timed(func() {
			if out, err := cmd.CombinedOutput(); err != nil {
				check(fmt.Errorf("troupe run: %w\n%s", err, out))
			}
		})
		memory = append(memory, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6)
		return ms
	}
	figure("troupe run, new data folder", once()/1000, "s")
	warm := &entrant{run: once}
	race([]*entrant{warm}, func() {})
	l.target("troupe run, warm", median(warm.samples)/1000, 1.5, "s")
	l.target("Peak memory", slices.Max(memory), 350, "MB")
}
