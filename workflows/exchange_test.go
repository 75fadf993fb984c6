package workflows

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/troupe-run/troupe/wire"
)

func TestLatestExchangeIsWholeOrAbsent(t *testing.T) {
	messages := []wire.Message{
		{Role: wire.RoleUser, Text: "one"}, {Role: wire.RoleAssistant, Text: "first"},
		{Role: wire.RoleUser, Text: "two"}, {Role: wire.RoleUser, Text: "a comment", TaskID: "t"}, {Role: wire.RoleAssistant, Text: "second"},
	}
	assert.Equal(t, messages[2:], latestExchange(messages))
	assert.Empty(t, latestExchange(messages[3:]), "the message was left in an earlier execution")
	messages[4].Text = strings.Repeat("x", exchangeBytes)
	assert.Empty(t, latestExchange(messages))
}
