package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/internal/redact"
	"github.com/millrun/millrun/internal/text"
)

// exportTraces sends spans where the standard OTLP variables say, if they are
// set. Trouble with that is reported once, and never fails a command.
func (a *app) exportTraces(ctx context.Context) (flush func()) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	exporters := os.Getenv("OTEL_TRACES_EXPORTER")
	wanted := strings.Contains(exporters, "otlp") || exporters == "" && setting("ENDPOINT") != ""
	if !wanted || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return func() {}
	}
	var once sync.Once
	complain := func(err error) {
		if err != nil {
			once.Do(func() {
				fmt.Fprintln(a.stderr, "millrun: traces are not being exported:", text.Line(redact.New(os.Environ()).String(err.Error()), 300))
			})
		}
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(complain))
	if setting("PROTOCOL") == "grpc" {
		complain(errors.New("OTLP over gRPC is not supported: use the collector's HTTP port, with the protocol http/protobuf"))
		return func() {}
	}
	exporter, err := otlptracehttp.New(ctx)
	if complain(err); err != nil {
		return func() {}
	}
	source, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "millrun"), attribute.String("service.version", millrun.Version())),
		resource.WithHost(), resource.WithFromEnv())
	complain(err)
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(source), sdktrace.WithBatcher(exporter, sdktrace.WithBatchTimeout(time.Second)))
	otel.SetTracerProvider(provider)
	return func() {
		briefly, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		complain(provider.Shutdown(briefly))
	}
}
