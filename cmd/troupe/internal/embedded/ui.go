package embedded

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/labstack/echo/v4"
	uiserver "github.com/temporalio/ui-server/v2/server"
	"github.com/temporalio/ui-server/v2/server/api"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/server_options"
)

// ui is Temporal's web UI.
type ui struct {
	server  *uiserver.Server
	address string
	config  *uiconfig.Config
}

func newUI(temporal string, wantedPort int) (*ui, error) {
	port, err := choosePort(wantedPort, "--ui-port")
	if err != nil {
		return nil, err
	}
	return &ui{address: hostPort(port), config: &uiconfig.Config{
		Host: loopback, Port: port, TemporalGRPCAddress: temporal,
		EnableUI: true, HideLogs: true, DisableNewsFetch: true,
		CORS: uiconfig.CORS{CookieInsecure: true},
	}}, nil
}

func (u *ui) start(ctx context.Context) error {
	u.server = uiserver.NewServer(
		server_options.WithConfigProvider(u.config),
		server_options.WithAPIMiddleware([]api.Middleware{func(echo.Context) runtime.ServeMuxOption {
			return runtime.WithMiddlewares(refuseForeignHost)
		}}),
	)
	go func() { _ = u.server.Start() }() // it ends the process if it cannot listen
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := poll(ctx, func() (bool, error) {
		conn, err := net.Dial("tcp", u.address)
		if err != nil {
			return false, nil
		}
		return true, conn.Close()
	})
	if err != nil {
		return fmt.Errorf("cannot start Temporal's UI: %w", err)
	}
	return nil
}

// refuseForeignHost keeps runs from a web page whose own name has been pointed at loopback.
func refuseForeignHost(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, params map[string]string) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = r.Host
		}
		if host != "localhost" && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "Open this UI as localhost or 127.0.0.1.", http.StatusForbidden)
			return
		}
		next(w, r, params)
	}
}
