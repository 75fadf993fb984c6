package main

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
)

// The worker of troupe dev polls the default queue, so these tests' workers use another.

func TestWorkerReportsItsCallsAndStopsGracefully(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.needsSignals()
	model := s.heldModel("quick", "slow")
	model.release("quick")
	_, address := s.dev()
	s.env = append(s.env, "TEMPORAL_ADDRESS="+address)
	worker := s.start("worker", "--task-queue", "own", "--log-format", "json", "--metrics-address", "127.0.0.1:0")
	monitor := s.expect(worker, `"msg":"worker started".*"metrics":"(http://[^"]+)/metrics"`)
	s.fetch(http.MethodGet, monitor+"/healthz", "", nil, http.StatusOK)

	s.run("run", "quick.yaml", "--task-queue", "own")
	metrics := s.fetch(http.MethodGet, monitor+"/metrics", "", nil, http.StatusOK)
	assert.Regexp(t, `(?m)^troupe_model_calls_total\{.*outcome="ok".*\} 1$`, metrics)
	assert.Regexp(t, `(?m)^troupe_model_tokens_total\{.*direction="input".*\} 11$`, metrics)
	assert.Contains(t, metrics, "temporal_activity_execution_latency_seconds_bucket")

	follower := s.start("run", "slow.yaml", "--task-queue", "own")
	model.await("slow")
	require.NoError(t, worker.Signal(syscall.SIGTERM))
	s.expect(worker, "calls in flight")
	s.fetch(http.MethodGet, monitor+"/healthz", "", nil, http.StatusServiceUnavailable)
	s.start("worker", "--task-queue", "own")
	model.release("slow")
	require.NoError(t, worker.Wait())
	require.NoError(t, follower.Wait())
	assert.Equal(t, 1, model.count("slow"))
	for line := range strings.Lines(worker.Output()) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
}

func TestRunAndItsModelCallShareOneTrace(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	traces := map[string][]string{}
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var export collector.ExportTraceServiceRequest
		assert.NoError(t, proto.Unmarshal(body, &export))
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range export.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for _, span := range scope.Spans {
					traces[string(span.TraceId)] = append(traces[string(span.TraceId)], span.Name)
				}
			}
		}
	}))
	defer sink.Close()
	s := newSite(t)
	s.heldModel("traced").release("traced")
	s.env = append(s.env, "OTEL_TRACES_EXPORTER=otlp", "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT="+sink.URL)
	s.run("run", "traced.yaml")

	mu.Lock()
	defer mu.Unlock()
	require.Len(t, traces, 1)
	for _, names := range traces {
		assert.Subset(t, names, []string{"StartWorkflow:Episode", "RunWorkflow:Episode", "RunActivity:troupe.model", "chat m"})
	}
}

// guardedProxy puts TLS and an API key in front of a Temporal server, as a hosted service does.
func guardedProxy(t *testing.T, address, key string) *httptest.Server {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	forward.Transport = transport
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	// gRPC ends a failed call with its headers, which must not be sent apart from the stream's end.
	forward.ModifyResponse = func(r *http.Response) error {
		if r.Header.Get("Grpc-Status") != "" {
			r.ContentLength = 0
		}
		return nil
	}
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	return proxy
}

func TestTLSAndAPIKeyComeFromTemporalsSettings(t *testing.T) {
	t.Parallel()
	const key = "key-for-this-test"
	s := newSite(t)
	s.write("one.yaml", `steps: [{id: one, type: lua_script, script: "return {through = 'the proxy'}"}]`)
	_, address := s.dev()
	proxy := guardedProxy(t, address, key)
	s.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})))
	s.write("temporal.toml", `[profile.hosted]
address = "`+proxy.Listener.Addr().String()+`"
api_key = "`+key+`"
tls.server_ca_cert_path = "ca.pem"`)
	s.env = append(s.env, "TEMPORAL_CONFIG_FILE=temporal.toml", "TEMPORAL_PROFILE=hosted")

	worker := s.start("worker", "--task-queue", "own", "--log-level", "debug")
	s.expect(worker, "worker started")
	assert.Contains(t, s.run("run", "one.yaml", "--task-queue", "own"), "the proxy")
	assert.NotContains(t, worker.Output(), key)

	s.env = append(s.env, "TEMPORAL_API_KEY=another")
	assert.ErrorContains(t, s.start("list").Wait(), "check TEMPORAL_API_KEY")
}

func TestWrongServerOrNamespaceNamesTheFix(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dev, address := s.dev()
	assert.ErrorContains(t, s.start("list", "--address", address, "--namespace", "absent").Wait(), `has no namespace "absent"`)
	assert.ErrorContains(t, s.start("list", "--address", "http://"+address).Wait(), "try "+address)
	dev.Kill()
	assert.ErrorContains(t, s.start("worker", "--address", address).Wait(), "nothing listens there")
}
