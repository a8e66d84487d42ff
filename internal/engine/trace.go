package engine

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/internal/store"
	"github.com/millrun/millrun/record"
)

// A run is one trace, whose id is in its record. Each process that drives it adds
// a span, and under that one for each attempt. Spans hold ids, codes and figures,
// and nothing that a person or an agent wrote.

// ended is an attempt whose span waits for its commit.
type ended struct {
	step    string
	attempt record.Attempt
}

// inTrace returns a context in which a new span is a root of the run's trace.
func (d *Driver) inTrace(ctx context.Context) context.Context {
	id, _ := trace.TraceIDFromHex(d.state.TraceID) // The store has checked it.
	return trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: id}))
}

// startSpan begins the span of this drive, and returns what ends it.
func (d *Driver) startSpan(ctx context.Context) (context.Context, func()) {
	s := d.state
	var links []trace.Link
	if caller := trace.SpanContextFromContext(ctx); caller.TraceID().String() != s.TraceID {
		if caller.IsValid() {
			links = append(links, trace.Link{SpanContext: caller})
		}
		ctx = d.inTrace(ctx)
	}
	ctx, d.span = d.engine.Tracer.Start(ctx, "millrun "+string(s.Kind), trace.WithLinks(links...), trace.WithAttributes(attribute.String("millrun.run.id", s.ID)))
	return ctx, func() {
		d.span.SetAttributes(attribute.String("millrun.status", string(s.Status)), attribute.Bool("millrun.verified", s.Verified))
		if s.Waiting != nil {
			d.span.SetAttributes(attribute.String("millrun.waiting_for", string(s.Waiting.For)))
		}
		if s.Status == record.Failed {
			d.span.SetStatus(codes.Error, string(s.Error.Code))
		}
		d.span.End()
	}
}

func usageOf(attempt *record.Attempt) agent.Usage {
	usage := agent.NoUsage()
	for _, invocation := range attempt.Invocations {
		usage = usage.Add(invocation.Usage)
	}
	return usage
}

// noteSpan has the coming commit log what an attempt took, and then export it.
func (d *Driver) noteSpan(step string, attempt *record.Attempt) {
	d.ended = append(d.ended, ended{step, *attempt})
	if d.state.Kind != record.KindRun {
		d.next.Events = append(d.next.Events, store.Entry{
			Type: record.EventSpan, Result: string(attempt.Status), Usage: new(usageOf(attempt)),
			Step: step, Attempt: attempt.Number, DurationMS: attempt.DurationMS,
		})
	}
}

// exportSpans makes spans from the record, so that an attempt whose process died has one too.
func (d *Driver) exportSpans() {
	all, parent := d.ended, d.span
	if d.ended = nil; parent == nil {
		// The run is only being queued or cancelled.
		parent = trace.SpanFromContext(d.inTrace(context.Background()))
	} else if !parent.IsRecording() {
		return
	}
	for _, one := range all {
		attempt := &one.attempt
		_, span := d.engine.Tracer.Start(trace.ContextWithSpan(context.Background(), parent), one.step,
			trace.WithTimestamp(attempt.StartedAt), trace.WithAttributes(attributesOf(attempt)...), trace.WithAttributes(
				attribute.String("millrun.run.id", d.state.ID), attribute.Int("millrun.attempt", attempt.Number), attribute.String("millrun.status", string(attempt.Status))))
		if attempt.Error != nil {
			span.SetAttributes(attribute.String("error.type", string(attempt.Error.Code)))
		}
		if attempt.Status == record.StepFailed {
			span.SetStatus(codes.Error, "")
		}
		span.End(trace.WithTimestamp(attempt.StartedAt.Add(record.Duration(attempt.DurationMS))))
	}
}

// attributesOf says who worked on an attempt and what they used. An unknown figure is left out.
func attributesOf(attempt *record.Attempt) []attribute.KeyValue {
	if len(attempt.Invocations) == 0 {
		return nil
	}
	last, usage := attempt.Invocations[len(attempt.Invocations)-1], usageOf(attempt)
	attributes := []attribute.KeyValue{attribute.String("gen_ai.agent.name", last.Agent), attribute.Int("millrun.invocations", len(attempt.Invocations))}
	if last.Model != "" {
		attributes = append(attributes, attribute.String("gen_ai.request.model", last.Model))
	}
	for name, tokens := range map[string]*int64{
		"gen_ai.usage.input_tokens": usage.InputTokens, "gen_ai.usage.cache_read.input_tokens": usage.CachedTokens, "gen_ai.usage.output_tokens": usage.OutputTokens,
	} {
		if tokens != nil {
			attributes = append(attributes, attribute.Int64(name, *tokens))
		}
	}
	if usage.CostUSD != nil {
		attributes = append(attributes, attribute.Float64("millrun.cost_usd", *usage.CostUSD), attribute.String("millrun.cost_source", string(usage.CostSource)))
	}
	return attributes
}
