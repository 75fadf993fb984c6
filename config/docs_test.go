package config

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheManualsExample(t *testing.T) {
	page, err := os.ReadFile("../docs/configuration.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")

	c := mustLoad(t, example, "GATEWAY_KEY", "g", "CRM_TOKEN", "c")
	m, err := c.Model("")
	require.NoError(t, err)
	require.Equal(t, "local/qwen3", m.String())
	require.True(t, c.NeedsApproval("crm", "refund_order"))
	require.True(t, c.Idempotent("crm", "upsert_contact"))
	require.Equal(t, []string{"c", "g"}, c.Secrets())
}
