package openai_test

import (
	"testing"

	"github.com/millrun/millrun/agent/openai"
	"github.com/millrun/millrun/internal/conformance"
	"github.com/millrun/millrun/millruntest"
)

func TestSuite(t *testing.T) {
	t.Parallel()
	subject, _ := conformance.Subject(openai.Adapter{}, nil)
	for _, story := range millruntest.Stories() {
		t.Run(story.Name, func(t *testing.T) {
			t.Parallel()
			story.Tell(millruntest.NewScene(t, subject))
		})
	}
}
