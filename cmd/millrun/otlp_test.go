//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
)

// collect FILE: starts an OTLP receiver, and points the standard variable at it.
// It writes a line for each span: trace, whether it is a root, name and attributes.
func collect(ts *testscript.TestScript, _ bool, args []string) {
	file, err := os.OpenFile(ts.MkAbs(args[0]), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	ts.Check(err)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request collector.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		for _, resource := range request.GetResourceSpans() {
			for _, span := range resource.GetScopeSpans()[0].GetSpans() {
				line := []string{fmt.Sprintf("%x root=%t %s", span.GetTraceId(), len(span.GetParentSpanId()) == 0, span.GetName())}
				for _, attribute := range span.GetAttributes() {
					value := attribute.GetValue().GetStringValue()
					if value == "" {
						value = fmt.Sprint(attribute.GetValue().GetIntValue())
					}
					line = append(line, attribute.GetKey()+"="+value)
				}
				fmt.Fprintln(file, strings.Join(line, " "))
			}
		}
	}))
	ts.Defer(func() { receiver.Close(); file.Close() })
	ts.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.URL)
}
