package workflows

import (
	"bytes"
	"compress/gzip"
	"encoding/json"

	"github.com/troupe-run/troupe/wire"
)

// A loop makes more events in one workflow task than a plain page holds, and
// queries are answered only between tasks. A follower that fell behind would
// then replay each execution that had closed meanwhile.
const backlogBytes = 3 << 20

func (j *journal) eventPage(request wire.After) wire.Page {
	all := func(wire.Event) bool { return true }
	events, page := j.Events.page(request.After, pageBytes, all)
	if page.More && request.Pack {
		backlog, larger := j.Events.page(request.After, backlogBytes, all)
		if larger.Packed = pack(backlog); len(larger.Packed) <= pageBytes*3/4 { // it travels as base64
			return larger
		}
	}
	page.Events = events
	return page
}

func pack(events []wire.Event) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // none of these can fail on a buffer
	_ = json.NewEncoder(w).Encode(events)
	_ = w.Close()
	return packed.Bytes()
}
