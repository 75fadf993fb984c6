package episode

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/troupe-run/troupe/wire"
)

const (
	defaultMemoryBytes = 512 << 10
	defaultMemoryTurns = 100
	// A conversation up to smallTranscript is sent whole, which spares a
	// worker that has not cached it a query. More than largeTail is never sent.
	smallTranscript = 4 << 10
	largeTail       = 128 << 10
	transcriptPage  = 1 << 20
)

// memory is a conversation with a model. A reply's tool calls enter it only
// with their results, so it is a valid request at any moment.
type memory struct {
	System string                `json:"system,omitempty"`
	Turns  [][]wire.ModelMessage `json:"turns,omitempty"`
	// Sent is the part that a worker has cached.
	Sent wire.Prefix `json:"sent,omitzero"`
	// Heard is the seq of the last entry of the chat that it holds.
	Heard int64 `json:"heard,omitempty"`
}

func (mem *memory) messages() []wire.ModelMessage {
	var all []wire.ModelMessage
	if mem.System != "" {
		all = append(all, wire.ModelMessage{Role: wire.RoleSystem, Text: mem.System})
	}
	for _, turn := range mem.Turns {
		all = append(all, turn...)
	}
	return all
}

func (mem *memory) add(messages ...wire.ModelMessage) {
	last := len(mem.Turns) - 1
	mem.Turns[last] = append(mem.Turns[last], messages...)
}

func (mem *memory) tell(text string) { mem.add(wire.ModelMessage{Role: wire.RoleUser, Text: text}) }

func sizeOf(messages ...wire.ModelMessage) int {
	size := 0
	for _, message := range messages {
		size += 32 + len(message.Text) + len(message.Opaque)
		for _, tc := range message.Calls {
			size += 64 + len(tc.Arguments) + len(tc.Opaque)
		}
	}
	return size
}

func (m *Machine) memoryLimits() (bytes, turns int) {
	set := m.s.Graph.Settings.Memory
	return cmp.Or(set.MaxBytes, defaultMemoryBytes), cmp.Or(set.MaxTurns, defaultMemoryTurns)
}

// beginTurn adds a turn, and drops the oldest whole turns if the memory is too
// large. It drops a quarter more than it must, so that caches hold for a while.
func (m *Machine) beginTurn(mem *memory, system string, opening []wire.ModelMessage) {
	if mem.System != system {
		mem.System, mem.Sent = system, wire.Prefix{}
	}
	mem.Turns = append(mem.Turns, opening)
	maxBytes, maxTurns := m.memoryLimits()
	size := 0
	for _, turn := range mem.Turns {
		size += sizeOf(turn...)
	}
	if size <= maxBytes && len(mem.Turns) <= maxTurns {
		return
	}
	for len(mem.Turns) > 1 && (size > maxBytes-maxBytes/4 || len(mem.Turns) > maxTurns-maxTurns/4) {
		size -= sizeOf(mem.Turns[0]...)
		mem.Turns, mem.Sent = mem.Turns[1:], wire.Prefix{}
	}
}

// split chooses what of the conversation a request carries, so that history grows linearly.
func (mem *memory) split() (wire.Prefix, []wire.ModelMessage) {
	all := mem.messages()
	if sizeOf(all...) <= smallTranscript {
		return wire.Prefix{}, all
	}
	tail := all[min(mem.Sent.Count, len(all)):]
	if sizeOf(tail...) > largeTail {
		return wire.Prefix{Count: len(all)}, nil
	}
	return mem.Sent, tail
}

// Transcript returns a page of the conversation of a model call that is in flight.
func (m *Machine) Transcript(request wire.TranscriptRequest) (wire.TranscriptPage, bool) {
	id, _ := strconv.Atoi(request.Call)
	c := m.calls[id]
	if c == nil || c.Kind != modelCall {
		return wire.TranscriptPage{}, false
	}
	all := c.frame.memory().messages()
	if request.Offset < 0 || request.Offset >= len(all) {
		return wire.TranscriptPage{}, false
	}
	end, size := request.Offset+1, sizeOf(all[request.Offset])
	for ; end < len(all) && size+sizeOf(all[end]) <= transcriptPage/2; end++ { // JSON may double the size
		size += sizeOf(all[end])
	}
	return wire.TranscriptPage{Messages: all[request.Offset:end]}, true
}

// say adds to the conversation with the person. The state keeps as much of it as an agent could remember.
func (m *Machine) say(message wire.Message) {
	m.s.Count.Message++
	message.Seq, message.At = m.s.Count.Message, m.s.Now
	m.messages = append(m.messages, message)

	maxBytes, maxTurns := m.memoryLimits()
	kept := keepLast(append(m.s.Conversation, message), 2*maxTurns)
	size := 0
	for i, entry := range slices.Backward(kept[:len(kept)-1]) {
		if size += len(entry.Text); size > maxBytes/2 {
			kept = kept[i+1:]
			break
		}
	}
	m.s.Conversation = kept
}

// unheard returns what has been said in the chat since an agent last listened, its own replies aside.
func (m *Machine) unheard(f *frame, mem *memory) []wire.ModelMessage {
	var news []wire.ModelMessage
	for _, entry := range m.s.Conversation {
		text := entry.Text
		switch {
		case entry.Seq <= mem.Heard, entry.Role == wire.RoleAssistant && entry.Step == f.ID:
			continue
		case entry.Role == wire.RoleAssistant:
			text = "[The agent " + entry.Step + " told the person]\n" + text
		case entry.TaskID != "":
			text = "[A person's comment on a task of " + entry.Step + "]\n" + text
		}
		news = append(news, wire.ModelMessage{Role: wire.RoleUser, Text: text})
	}
	mem.Heard = m.s.Count.Message
	return news
}
