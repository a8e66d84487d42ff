package flow

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/millrun/millrun/record"
)

// MainRepository is the id of a run's repository when it has only one.
const MainRepository = "main"

// Candidate maps each repository to a git tree.
type Candidate map[string]string

// ID is the name by which evidence refers to the candidate: with one
// repository, the tree itself.
func (c Candidate) ID() string {
	if len(c) <= 1 {
		return strings.Join(slices.Collect(maps.Values(c)), "")
	}
	var parts []string
	for _, repo := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, repo, c[repo])
	}
	return digest(parts...)
}

// BaseCandidate returns the candidate that holds no change.
func (s *State) BaseCandidate() Candidate {
	if len(s.Settings.Repositories) == 0 {
		return Candidate{MainRepository: s.Base.Tree}
	}
	base := Candidate{}
	for _, repository := range s.Settings.Repositories {
		base[repository.ID] = repository.Base.Tree
	}
	return base
}

func digestOf[T record.Plan | record.Graph](value *T) string {
	encoded, _ := json.Marshal(value) // Plain strings and numbers always encode.
	return digest(string(encoded))
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}
