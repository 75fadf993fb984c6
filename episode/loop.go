package episode

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/troupe-run/troupe/graph"
	"github.com/troupe-run/troupe/wire"
)

// itemsPerBreath bounds the work of one event when loop items need no call.
const itemsPerBreath = 1000

// loop is the progress of a for_each or a while.
type loop struct {
	// Next is the index of the next item or iteration to begin.
	Next   int     `json:"next,omitempty"`
	Active []*item `json:"active,omitempty"`
	// Records are the finished entries of the result, by index, and Bytes their size.
	Records []json.RawMessage `json:"records,omitempty"`
	Bytes   int               `json:"bytes,omitempty"`

	// Items is a for_each's list. An entry is dropped when its item has ended.
	Items    []*value `json:"items,omitempty"`
	Done     int      `json:"done,omitempty"`
	Failed   int      `json:"failed,omitempty"`
	Rejected int      `json:"rejected,omitempty"`

	// Prev holds the results of a while's previous iteration.
	Prev map[string]*value `json:"prev,omitempty"`
	// Stopped is why a while takes no more iterations, which a retry must know if its result was too large.
	Stopped string `json:"stopped,omitempty"`
}

// item is one pass through a loop's body.
type item struct {
	Index int `json:"index"`
	// Cursor is the position of the body step that runs or is next.
	Cursor   int               `json:"cursor,omitempty"`
	Frame    *frame            `json:"frame,omitempty"`
	Body     map[string]*value `json:"body,omitempty"`
	Last     string            `json:"last,omitempty"`
	Rejected bool              `json:"rejected,omitempty"`
	Failure  *wire.Failure     `json:"failure,omitempty"`

	loop *frame
}

func (f *frame) items() []*item {
	if f.Loop == nil {
		return nil
	}
	return f.Loop.Active
}

func (it *item) running() bool { return it.Frame != nil && !it.Frame.Halted }

func (it *item) value() *value {
	if it.loop.def.Type != graph.ForEach {
		return nil
	}
	return it.loop.Loop.Items[it.Index]
}

// enclosing lists the item and those around it, innermost first.
func (it *item) enclosing() []*item {
	var items []*item
	for ; it != nil; it = it.loop.item {
		items = append(items, it)
	}
	return items
}

// bodies holds the results of all the body steps that the item can see.
func (it *item) bodies() map[string]*value {
	if it == nil {
		return nil
	}
	all := map[string]*value{}
	maps.Copy(all, it.loop.item.bodies())
	maps.Copy(all, it.Body)
	return all
}

func (m *Machine) body(def *graph.Step) []*graph.Step {
	if m.bodies[def] == nil {
		m.bodies[def] = def.OrderedBody()
	}
	return m.bodies[def]
}

func (m *Machine) placeOf(it *item) place {
	return place{def: m.body(it.loop.def)[it.Cursor], step: it.loop.step, item: it}
}

// touch has pumpLoops look again at a frame and at the loops around it.
// Going through this list instead of calling upwards keeps the stack flat.
func (m *Machine) touch(f *frame) {
	for {
		if !f.dirty && (f.Loop != nil || f.Talk != nil) {
			f.dirty = true
			m.dirty = append(m.dirty, f)
		}
		if f.item == nil {
			return
		}
		f = f.item.loop
	}
}

func (m *Machine) pumpLoops() {
	for len(m.dirty) > 0 {
		f := m.dirty[0]
		m.dirty, f.dirty = m.dirty[1:], false
		switch {
		case !f.current():
		case f.Talk != nil:
			m.pumpRound(f)
		case len(f.Calls) > 0:
		case f.def.Type == graph.ForEach:
			m.pumpForEach(f)
		default:
			m.pumpWhile(f)
		}
	}
}

// current reports whether the frame has neither ended nor halted.
func (f *frame) current() bool {
	if f.item != nil {
		return !f.Halted && f.item.Frame == f
	}
	return !f.Halted && f.step.Turn == f
}

// beginItem adds the loop's next item, or yields if this event has begun too many.
func (m *Machine) beginItem(f *frame) bool {
	if m.fuel == 0 {
		m.attempt(m.newCall(f, yieldCall))
		return false
	}
	m.fuel--
	f.Loop.Active = append(f.Loop.Active, &item{Index: f.Loop.Next, loop: f})
	f.Loop.Next++
	m.touch(f)
	return true
}

// stepItem begins body steps until one runs, and reports whether the item has
// come to its end. A rejection ends it: later steps follow by order alone.
func (m *Machine) stepItem(it *item) bool {
	for it.Frame == nil && !it.Rejected && it.Cursor < len(m.body(it.loop.def)) {
		p := m.placeOf(it)
		f := &frame{ID: fmt.Sprintf("%s[%d].%s", it.loop.ID, it.Index, p.def.ID), place: p}
		reason, problem := m.skipReason(p)
		if reason == "" {
			it.Frame = f
			m.begin(f, problem)
			continue
		}
		e := f.event(wire.EventStepSkipped)
		e.Reason, e.ParentStepID, e.ParentStepInstanceID = reason, it.loop.ID, it.loop.Instance
		m.emit(e)
		it.Cursor++
	}
	return it.Frame == nil
}

func (m *Machine) bodyStepEnded(f *frame, result *value, rejected bool) {
	it := f.item
	if it.Body == nil {
		it.Body = map[string]*value{}
	}
	it.Body[f.def.ID], it.Last = result, f.def.ID
	it.Frame, it.Rejected = nil, rejected
	it.Cursor++
	m.touch(it.loop)
}

// results is the item's body as an object, also when every step was skipped.
func (it *item) results() map[string]*value {
	if it.Body == nil {
		return map[string]*value{}
	}
	return it.Body
}

func (m *Machine) reviveLoop(f *frame) {
	for _, it := range f.Loop.Active {
		it.Failure = nil
		if it.Frame != nil {
			m.revive(it.Frame)
		}
	}
	m.touch(f)
}

func (m *Machine) announceProgress(f *frame, done, total int) {
	if done*100/total == (done-1)*100/total {
		return
	}
	progress := float64(done) / float64(total)
	e := f.event(wire.EventStepProgress)
	e.Progress, e.Done, e.Total = &progress, done, total
	m.emit(e)
}
