//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/troupe-run/troupe"
	"github.com/troupe-run/troupe/wire"
)

// chain is n steps, each of which adds one to the result of the step before, whose id fill is given.
func chain(n int, fill func(previous string) object) object {
	list := make([]object, n)
	for i := range list {
		if i == 0 {
			list[i] = fill("")
		} else {
			previous := fmt.Sprint("s", i-1)
			list[i] = fill(previous)
			list[i]["depends_on"] = []string{previous}
		}
		list[i]["id"] = fmt.Sprint("s", i)
	}
	return object{"name": "chain", "steps": list}
}

func luaStep(previous string) object {
	script := "return {n = 1}"
	if previous != "" {
		script = "return {n = steps." + previous + ".result.n + 1}"
	}
	return object{"type": "lua_script", "script": script}
}

func toolStep(previous string) object {
	var n any = 0
	if previous != "" {
		n = "{{steps." + previous + ".result.n}}"
	}
	return object{"type": "mcp_call", "server": "counter", "tool_name": "next", "tool_args": object{"n": n}}
}

var loopGraph = object{"name": "loop", "steps": []object{
	{"id": "each", "type": "for_each", "for_each_items": "{{input.items}}", "for_each_body_steps": []object{
		{"id": "double", "type": "lua_script", "script": "return {n = item * 2}"},
	}},
	{"id": "count", "type": "lua_script", "depends_on": []string{"each"}, "script": "return {n = steps.each.result.succeeded_count}"},
}}

var chatGraph = object{"name": "chat", "steps": []object{
	{"id": "helper", "type": "agent_call", "no_auto_start": true, "input_allowlist": []string{wire.Human}},
}}

func startOf(graph object) wire.Start { return wire.Start{Graph: must(json.Marshal(graph))} }

// timeRun times a run from its start to its result, which must be {"n": want}.
func (l *lab) timeRun(c *troupe.Client, start wire.Start, want int) float64 {
	var status *wire.Status
	ms := timed(func() { status = must(must(c.Start(l.ctx, "", start)).Wait(l.ctx)) })
	var got counter
	if status.Status != wire.Completed || json.Unmarshal(status.Output, &got) != nil || got.N != want {
		check(fmt.Errorf("a run should have counted to %d, and its status is %.2000s", want, must(json.Marshal(status))))
	}
	return ms
}

// timeMessage times message number i from its sending to its reply.
func (l *lab) timeMessage(run *troupe.Run, i int) (float64, error) {
	message := wire.ChatResume{Text: fmt.Sprintf("Where is order %05d?", i), MessageID: strconv.Itoa(i)}
	var replies []wire.Message
	var err error
	ms := timed(func() { replies, err = run.Send(l.ctx, message) })
	if err == nil && (len(replies) != 1 || replies[0].Text != replyTo(message.Text)) {
		err = fmt.Errorf("%q got the replies %+v", message.Text, replies)
	}
	return ms, err
}
