package activities

import (
	"encoding/json"
	"fmt"

	"github.com/troupe-run/troupe/wire"
)

// tooLarge is the fault of a result that Temporal could not carry, or nil.
func (a *Activities) tooLarge(what string, size int, fix string) *wire.Fault {
	limit := wire.MaxResultBytes
	if !a.opts.Blobs {
		limit = wire.MaxInlineResultBytes
		fix += fmt.Sprintf(", or set blobs in %s to raise the limit to %d MiB", a.opts.Config.File(), wire.MaxResultBytes>>20)
	}
	if size <= limit {
		return nil
	}
	message := fmt.Sprintf("%s is %d bytes (%.1f MiB), over the limit of %d MiB; %s", what, size, float64(size)/(1<<20), limit>>20, fix)
	return &wire.Fault{Code: wire.CodeResultTooLarge, Message: message}
}

// storedSize is the size that counts against the limit. Temporal's converter
// writes "<", ">" and "&" as six bytes each, so that without a blob store a
// page of markup under the limit could pass the server's own, and hang the run.
func (a *Activities) storedSize(value json.RawMessage) int {
	const serverLimit = 2<<20 - 64<<10
	if a.opts.Blobs || len(value) < serverLimit/6 {
		return len(value)
	}
	if escaped, _ := json.Marshal(value); len(escaped) > serverLimit {
		return len(escaped)
	}
	return len(value)
}
