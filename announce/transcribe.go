package announce

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	quickjson "github.com/segmentio/encoding/json"

	"github.com/troupe-run/troupe/wire"
)

const (
	maxLine      = 4 << 20
	maxQuickLine = 4 << 10
)

// Transcribe reads events as JSON Lines, with their times as the clock, and
// at the end lets the timers run out. A line that is at fault gives a
// diagnostic with its number, and the rest is read. The error is the reader's.
func Transcribe(events io.Reader, p Policy, emit func(Output)) error {
	number := 0
	r := New(p, func(o Output) {
		if o.Reason.Fault() {
			o.Line = number
		}
		emit(o)
	})
	defer r.runUntil(math.MaxInt64)
	lines := bufio.NewReaderSize(events, 64<<10)
	var line []byte
	for {
		var err error
		line, err = readLine(lines, line[:0])
		if number++; len(line) > maxLine {
			r.diagnose(InvalidEvent, "the line is longer than 4 MiB", 0)
		} else {
			r.dispatchLine(line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading line %d: %w", number, err)
		}
	}
}

// readLine appends a line to buffer, or enough of it to show that it is too long.
func readLine(lines *bufio.Reader, buffer []byte) ([]byte, error) {
	for {
		part, err := lines.ReadSlice('\n')
		if len(buffer) <= maxLine {
			buffer = append(buffer, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return buffer, err
		}
	}
}

// foreignEvent allows what other sources write: a fraction of a millisecond,
// and an error of any shape.
type foreignEvent struct {
	wire.Event
	At    float64         `json:"at"`
	Error json.RawMessage `json:"error"`
}

func (r *Runtime) dispatchLine(line []byte) {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if len(line) == 0 {
		return
	}
	var e foreignEvent
	// The quick decoder takes the usual line. The standard one limits nesting and explains faults.
	if len(line) > maxQuickLine || quickjson.Unmarshal(line, &e) != nil {
		e = foreignEvent{}
		if err := json.Unmarshal(line, &e); err != nil {
			r.diagnose(InvalidEvent, explain(err), 0)
			return
		}
	}
	e.Event.At = int64(min(max(e.At, -1), 2*maxTime))
	r.Dispatch(e.Event)
}

func explain(err error) string {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return "not JSON: " + err.Error()
	case mismatch.Field == "":
		return "an event is a JSON object, not " + mismatch.Value
	}
	return fmt.Sprintf("%s cannot be %.40s", bytes.TrimPrefix([]byte(mismatch.Field), []byte("Event.")), mismatch.Value)
}
