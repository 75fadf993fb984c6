package embedded

import (
	"time"

	dc "go.temporal.io/server/common/dynamicconfig"
)

// unlimited is a rate that one machine does not reach.
const unlimited = 1_000_000

// tuning adapts defaults that are meant for a shared cluster to one process
// that may live for under a second. None of it trades away durability.
func tuning(lasting bool) dc.StaticClient {
	s := dc.StaticClient{
		// The server would otherwise report to Temporal's makers at each start.
		dc.EnableServerVersionCheck.Key(): false,

		// A second partition only adds forwarding.
		dc.MatchingNumTaskqueueReadPartitions.Key():  1,
		dc.MatchingNumTaskqueueWritePartitions.Key(): 1,

		// A stopping worker's polls are answered at once. If it cut them off, a call
		// handed over at that moment would be lost and its outcome unknown.
		dc.EnableCancelWorkerPollsOnShutdown.Key(): true,

		// The shift allows for clocks that differ between hosts, and delays every short timer.
		dc.TimerProcessorMaxTimeShift.Key(): 10 * time.Millisecond,
		// A retry may follow its failed attempt at once.
		dc.WorkflowIdReuseMinimalInterval.Key(): time.Duration(0),

		// One shard works through one database connection; more goroutines only cost memory.
		dc.TransferProcessorSchedulerWorkerCount.Key():    64,
		dc.TimerProcessorSchedulerWorkerCount.Key():       16,
		dc.VisibilityProcessorSchedulerWorkerCount.Key():  16,
		dc.MemoryTimerProcessorSchedulerWorkerCount.Key(): 8,
		dc.ArchivalProcessorSchedulerWorkerCount.Key():    1,
		dc.HistoryCacheHostLevelMaxSize.Key():             2000,
		dc.EventsHostLevelCacheMaxSizeBytes.Key():         16 << 20,

		// Finished tasks are deleted at each acknowledgement. Those left at exit are
		// done again by the next start, and Flush waits for the visibility ones.
		dc.VisibilityProcessorUpdateAckInterval.Key(): 40 * time.Millisecond,
		dc.TransferProcessorUpdateAckInterval.Key():   200 * time.Millisecond,
		dc.TimerProcessorUpdateAckInterval.Key():      200 * time.Millisecond,
	}
	// By default one query may wait for a busy run and the rest are turned
	// away, so that many followers would crowd out a sender.
	s[dc.MaxBufferedQueryCount.Key()] = 1000
	if lasting {
		s[dc.VisibilityProcessorUpdateAckInterval.Key()] = 250 * time.Millisecond
		s[dc.TransferProcessorUpdateAckInterval.Key()] = time.Second
		s[dc.TimerProcessorUpdateAckInterval.Key()] = time.Second
	}
	// At the default of 20 polls a second, each step of a chain waits 50 ms.
	// Timers keep that default, which batches the time-outs that every finished step leaves behind.
	for _, limit := range []dc.Key{
		dc.TransferProcessorMaxPollRPS.Key(), dc.VisibilityProcessorMaxPollRPS.Key(),
		dc.FrontendRPS.Key(), dc.HistoryRPS.Key(), dc.MatchingRPS.Key(),
		dc.FrontendMaxNamespaceRPSPerInstance.Key(), dc.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(),
		dc.FrontendMaxConcurrentLongRunningRequestsPerInstance.Key(),
		dc.FrontendPersistenceMaxQPS.Key(), dc.HistoryPersistenceMaxQPS.Key(), dc.MatchingPersistenceMaxQPS.Key(),
	} {
		s[limit] = unlimited
	}
	return s
}
