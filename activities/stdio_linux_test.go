package activities

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// running is false for a process that is gone, or that only waits to be reaped.
func running(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestCloseEndsAStubbornServerBehindAShell(t *testing.T) {
	t.Parallel()
	s := stdioServer("stubborn")
	s.Command, s.Args = "sh", []string{"-c", `"$0"; echo done`, s.Command}
	a := withServer(t, s)
	pid := pidOf(t, a)
	require.True(t, running(pid))
	require.NoError(t, a.Close())
	require.Eventually(t, func() bool { return !running(pid) }, 10*time.Second, 10*time.Millisecond)
}
