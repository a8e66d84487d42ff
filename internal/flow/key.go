package flow

// Key names the run's refs, folders and processes. An id alone would not do:
// two homes may use the same one on one repository.
func (s *State) Key() string { return KeyOf(s.ID, s.TraceID) }

// KeyOf returns the [State.Key] of a run. A child has its parent's trace.
func KeyOf(id, traceID string) string { return id + "-" + traceID[:keyDigits] }

const keyDigits = 8

// IDOfKey returns the id in a run's [State.Key].
func IDOfKey(key string) (id string, ok bool) {
	end := len(key) - keyDigits - 1
	if end < 1 || key[end] != '-' {
		return "", false
	}
	return key[:end], true
}
