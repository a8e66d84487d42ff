package results

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/millrun/millrun/internal/proc"
	"github.com/millrun/millrun/internal/workspace"
)

// A report is one JUnit XML file.
type report struct {
	tests  []Test
	broken bool
}

// readReports counts the reports that were written since before, unless they
// are committed, copies of committed files, or repeat what a hook has heard.
func (t *tally) readReports(ctx context.Context, before survey) {
	after := surveyTree(t.dir).reports
	var committed map[[sha256.Size]byte]bool
	var heard map[string]bool
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if old := before.reports[name]; old != nil && old.ModTime().Equal(after[name].ModTime()) && old.Size() == after[name].Size() {
			continue
		}
		found, isReport := t.readReport(name)
		if !isReport {
			continue
		}
		if committed == nil {
			committed, heard = committedXML(ctx, t.dir), map[string]bool{}
			for _, test := range t.tests {
				heard[lastWord(test.Name)] = true
			}
		}
		repeated := 0
		for _, test := range found.tests {
			if heard[lastWord(test.Name)] {
				repeated++
			}
		}
		if committed[fileSum(filepath.Join(t.dir, name))] || len(heard) > 0 && 2*repeated >= len(found.tests) {
			continue
		}
		t.runners[JUnit], t.broken = true, t.broken || found.broken
		for _, test := range found.tests {
			t.add(test)
		}
	}
}

// lastWord is what a test's name keeps, however a reporter joins its titles.
func lastWord(name string) string {
	name = javaMethod(name)
	name, _, _ = strings.Cut(name[strings.LastIndexAny(name, " :")+1:], "/")
	return name
}

// javaMethod drops the parameters from add(int)[1] and add[1].
func javaMethod(name string) string {
	if i := strings.IndexAny(name, "([{"); i > 0 {
		return strings.TrimSpace(name[:i])
	}
	return name
}

func committedXML(ctx context.Context, dir string) map[[sha256.Size]byte]bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var names bytes.Buffer
	// Outside a repository nothing is committed.
	_, _ = proc.Run(ctx, proc.Spec{
		Args: []string{"git", "-c", "core.fsmonitor=false", "ls-files", "-z", "*.xml"},
		Dir:  dir, Env: workspace.CleanEnv(os.Environ()), Stdout: &names,
	})
	sums := map[[sha256.Size]byte]bool{}
	for name := range strings.SplitSeq(names.String(), "\x00") {
		sums[fileSum(filepath.Join(dir, name))] = true
	}
	return sums
}

func fileSum(name string) (sum [sha256.Size]byte) {
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return sum
	}
	file, err := os.Open(name)
	if err != nil {
		return sum
	}
	defer file.Close()
	hash := sha256.New()
	_, _ = io.Copy(hash, file)
	return [sha256.Size]byte(hash.Sum(nil))
}

func (t *tally) readReport(name string) (report, bool) {
	file, err := os.Open(filepath.Join(t.dir, name))
	if err != nil {
		return report{}, false
	}
	defer file.Close()
	return t.parseReport(file, reportModule(name))
}

// reportModule returns the Maven or Gradle module that a report lies in.
func reportModule(name string) string {
	for _, output := range []string{"/target/", "/build/"} {
		if module, _, found := strings.Cut("/"+name, output); found {
			return strings.TrimPrefix(module, "/")
		}
	}
	return ""
}

type testCase struct {
	Name     string    `xml:"name,attr"`
	Class    string    `xml:"classname,attr"`
	File     string    `xml:"file,attr"`
	Failures []failure `xml:"failure"`
	Errors   []failure `xml:"error"`
	Skipped  *struct{} `xml:"skipped"`
}

type failure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (t *tally) parseReport(r io.Reader, module string) (found report, isReport bool) {
	decoder := xml.NewDecoder(r)
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(input), nil
	}
	titles, sources := repeats{}, map[string]string{}
	for len(found.tests) <= maxTests {
		token, err := decoder.Token()
		if err != nil {
			found.broken = found.broken || !errors.Is(err, io.EOF)
			break
		}
		element, isStart := token.(xml.StartElement)
		if !isStart {
			continue
		}
		if isReport = isReport || element.Name.Local == "testsuite" || element.Name.Local == "testsuites"; !isReport {
			break
		}
		var c testCase
		if element.Name.Local != "testcase" || decoder.DecodeElement(&c, &element) != nil {
			continue
		}
		test := Test{ID: titles.number(testID(module, strings.TrimPrefix(c.Class+"."+c.Name, "."))), Runner: JUnit, Name: javaMethod(c.Name), Status: Passed}
		if failures := slices.Concat(c.Failures, c.Errors); len(failures) > 0 {
			test.Status, test.Message = Failed, cut(cmp.Or(failures[0].Message, failures[0].Text), maxRawMessage)
		} else if c.Skipped != nil {
			test.Status = Skipped
		}
		// A class that fails or is disabled as a whole is reported as a case.
		if c.Name == "" || c.Name == c.Class && strings.Contains(c.Name, ".") || c.Name == "initializationError" {
			found.broken = found.broken || test.Status == Failed
			continue
		}
		if _, known := sources[c.Class]; !known {
			sources[c.Class] = t.classFile(module, c.Class)
		}
		test.File = cmp.Or(t.relative(c.File), sources[c.Class])
		found.tests = append(found.tests, test)
	}
	return found, isReport
}

func (t *tally) classFile(module, class string) string {
	outer, _, _ := strings.Cut(strings.ReplaceAll(class, ".", "/"), "$")
	for _, source := range []string{"java/" + outer + ".java", "kotlin/" + outer + ".kt"} {
		name := filepath.Join(module, "src/test", source)
		if _, err := os.Stat(filepath.Join(t.dir, name)); err == nil && filepath.IsLocal(name) {
			return filepath.ToSlash(name)
		}
	}
	return ""
}
