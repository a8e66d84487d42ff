package web

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/agent"
	"github.com/millrun/millrun/record"
)

// form reads a posted form, and keeps the first fault that it finds.
type form struct {
	r   *http.Request
	err error
}

func readForm(r *http.Request) (*form, error) {
	if err := r.ParseForm(); err != nil {
		return nil, agent.Errorf(record.InvalidInput, "the form could not be read: %v", err)
	}
	return &form{r: r}, nil
}

func (f *form) raw(name string) string {
	return strings.ReplaceAll(f.r.PostForm.Get(name), "\r\n", "\n")
}

func (f *form) text(name string) string { return strings.TrimSpace(f.raw(name)) }

// all returns the values of a group of tick boxes.
func (f *form) all(name string) []string { return f.r.PostForm[name] }

// required refuses an empty field, where the library would take it for no request at all.
func (f *form) required(name, what string) string {
	if f.text(name) == "" {
		f.refuse("%s is missing", what)
	}
	return f.text(name)
}

// list splits a field at sep, and is nil if nothing is in it.
func (f *form) list(name, sep string) (items []string) {
	for item := range strings.SplitSeq(f.raw(name), sep) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (f *form) refuse(format string, args ...any) {
	f.err = cmp.Or[error](f.err, agent.Errorf(record.InvalidInput, format, args...))
}

// parsed returns zero for an empty field.
func parsed[T any](f *form, name, want string, parse func(string) (T, error)) (value T) {
	if s := f.text(name); s != "" {
		var err error
		if value, err = parse(s); err != nil {
			f.refuse("%s must be %s, not %q", strings.ReplaceAll(name, "_", " "), want, s)
		}
	}
	return value
}

func (f *form) whole(name string) int { return parsed(f, name, "a whole number", strconv.Atoi) }

func (f *form) duration(name string) time.Duration {
	return parsed(f, name, "a length of time, such as 30m", time.ParseDuration)
}

func (f *form) amount(name string) float64 {
	return parsed(f, name, "a number", func(s string) (float64, error) {
		n, err := strconv.ParseFloat(s, 64)
		if math.IsNaN(n) || math.IsInf(n, 0) {
			return 0, strconv.ErrRange
		}
		return n, err
	})
}

// limits reads the fields of limitFields.
func (f *form) limits() millrun.Limits {
	return millrun.Limits{
		Attempts: f.whole("attempts"), Timeout: f.duration("timeout"), Idle: f.duration("idle"), CheckTimeout: f.duration("check_timeout"),
		Turns: f.whole("turns"), Tokens: int64(f.whole("tokens")), CostUSD: f.amount("cost"),
	}
}

// entry is a value as a field holds it: empty if it is not set.
func entry[T comparable](value T) string {
	var unset T
	return onlyIf(value != unset, fmt.Sprint(value))
}
