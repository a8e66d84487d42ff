package opencode

import (
	"encoding/json/jsontext"
	"testing"
)

func TestMerge(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ base, over, want string }{
		{`{"agent":{"a":{"z":1,"*":2}}}`, `{"agent":{"b":{"z":1,"*":2}}}`, `{"agent":{"a":{"z":1,"*":2},"b":{"z":1,"*":2}}}`},
		{`{"instructions":["a"]}`, `{"instructions":` + list("{env:X}") + `}`, `{"instructions":["a","\u007benv:X}"]}`},
		{`{"command":["a"],"snapshot":true}`, `{"command":["b"],"snapshot":false}`, `{"command":["b"],"snapshot":false}`},
	} {
		if got, err := merge(jsontext.Value(tt.base), jsontext.Value(tt.over)); err != nil || string(got) != tt.want {
			t.Errorf("merge(%s, %s) = %s, %v, want %s", tt.base, tt.over, got, err, tt.want)
		}
	}
}
