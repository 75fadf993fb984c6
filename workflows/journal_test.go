package workflows

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupe-run/troupe/wire"
)

func TestEveryEntryIsFoundAcrossManyExecutions(t *testing.T) {
	logs := map[string]*log[string]{}
	latest, total := &log[string]{}, int64(0)
	for execution := range 3 * maxPredecessor {
		for range execution % 4 { // some executions add nothing
			total++
			latest.Entries = append(latest.Entries, fmt.Sprint(total, " ", strings.Repeat("x", tailBytes/3)))
		}
		logs[fmt.Sprint(execution)] = latest
		next := latest.tail()
		next.follows(fmt.Sprint(execution))
		latest = &next
	}
	all := func(string) bool { return true }
	for after := int64(0); after < total; after += 7 {
		entries, page := latest.page(after, all)
		for hops := 0; page.Earlier != ""; hops++ {
			require.Less(t, hops, 3, "the index should lead straight there")
			require.Greater(t, page.Resume, after)
			entries, page = logs[page.Earlier].page(after, all)
		}
		require.Equal(t, fmt.Sprint(after+1), strings.Fields(entries[0])[0])
		require.Less(t, encodedSize(entries), wire.MaxQueryBytes)
	}
	entries, page := latest.page(total+5, all)
	require.Empty(t, entries)
	require.Equal(t, total, page.Last)
}
