package troupe

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPacer(t *testing.T) {
	start := time.Unix(1_000_000, 0)
	// rests gives the rests over 500 tasks that come every step, and are each read lag later.
	rests := func(step, lag time.Duration) (taken []time.Duration) {
		var p pacer
		for i := range 500 {
			at := start.Add(time.Duration(i) * step)
			if rest := p.rest(at, at.Add(lag)); rest > 0 {
				taken = append(taken, rest)
			}
		}
		return taken
	}
	busy := rests(10*time.Millisecond, 0)
	assert.Equal(t, time.Millisecond, busy[0])
	assert.Equal(t, maxRest, busy[len(busy)-1])
	assert.Less(t, len(busy), 100, "a busy run is read in batches")
	assert.Empty(t, rests(time.Second, 0), "a slow run is read at once")
	assert.Empty(t, rests(10*time.Millisecond, time.Hour), "old history is read at once")
	assert.Equal(t, busy, rests(10*time.Millisecond, -time.Hour), "a server's fast clock adds no delay")
}
