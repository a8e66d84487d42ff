package millrun_test

import (
	"slices"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/agent/openai"
	mt "github.com/millrun/millrun/millruntest"
)

func TestASpanCarriesUsageAndLinksToItsCaller(t *testing.T) {
	b := newBench(t, scripts{"main": {mt.Say("Hello.").WithUsage(700, 200, 30)}})
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	rt := openRuntime(t, millrun.Options{
		Env: b.env, TracerProvider: provider, Agents: map[string]agent.Adapter{"main": openai.Adapter{BaseURL: b.models["main"].URL() + "/v1", Model: "small"}},
	})
	ctx, caller := provider.Tracer("host").Start(t.Context(), "request")
	run, err := rt.Run(ctx, "Greet", &millrun.RunOptions{Dir: b.repo, Agent: "main"})
	b.expect(millrun.Succeeded, run, err)

	attempt, drive := spans.Ended()[0], spans.Ended()[1]
	for _, want := range []attribute.KeyValue{attribute.Int("gen_ai.usage.input_tokens", 700), attribute.Int("gen_ai.usage.output_tokens", 30)} {
		if !slices.Contains(attempt.Attributes(), want) {
			t.Errorf("attributes = %v, want %v among them", attempt.Attributes(), want)
		}
	}
	if !attempt.Parent().Equal(drive.SpanContext()) || drive.SpanContext().TraceID().String() != run.TraceID {
		t.Errorf("the attempt's parent is %v, want the drive in trace %s", attempt.Parent(), run.TraceID)
	}
	if links := drive.Links(); len(links) != 1 || !links[0].SpanContext.Equal(caller.SpanContext()) {
		t.Errorf("links = %v, want the caller's span", links)
	}
}
