package workflows

import (
	"slices"

	"github.com/troupe-run/troupe/wire"
)

// exchangeBytes fits in what a full page of events leaves of wire.MaxQueryBytes.
const exchangeBytes = 8 << 10

// latestExchange is the person's latest message with all that follows it, or nothing if that is long.
// Sent with the events that end a turn, it saves the sender a query for the replies.
func latestExchange(messages []wire.Message) []wire.Message {
	size := 0
	for i, m := range slices.Backward(messages) {
		if size += len(m.Text); size > exchangeBytes {
			break
		}
		if m.Role == wire.RoleUser && m.TaskID == "" && encodedSize(messages[i:]) <= exchangeBytes {
			return messages[i:]
		}
	}
	return nil
}
