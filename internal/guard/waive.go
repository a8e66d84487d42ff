package guard

import (
	"context"
	"slices"

	"github.com/millrun/millrun/internal/judge"
	"github.com/millrun/millrun/internal/results"
	"github.com/millrun/millrun/record"
)

// waive lists the tests of a check that declared edits took away. To declare a
// setting is no leave to hide a test that the change breaks, so they are first
// run under the base's settings.
func (e *examination) waive(ctx context.Context, i int, tests []results.Test) error {
	var settings []string
	edited := map[string]bool{}
	for _, edit := range e.edits {
		if edit.declared && edit.kind == judge.Config && edit.judges() {
			settings = append(settings, edit.Path())
		} else if edit.declared {
			edited[edit.Path()] = true
			for _, declared := range edit.testsBefore {
				edited[declared.Name] = true
			}
		}
	}
	if len(tests) > 0 && len(settings) > 0 {
		tree, err := e.undoing(ctx, func(e *edit) bool { return e.judges() && (!e.stands || e.declared && e.kind == judge.Config) })
		if err != nil {
			return err
		}
		reports, err := e.lab.Recall(ctx, tree)
		if err != nil {
			return err
		}
		report := reports[i]
		var hidden []string
		tests = slices.DeleteFunc(tests, func(test results.Test) bool {
			status := find(report, test.ID).Status
			unloadable := status == "" && report.Broken && !edited[test.File] && !edited[test.Name]
			broke := find(e.base[i], test.ID).Status == results.Passed && (status == results.Failed || unloadable)
			if broke {
				hidden = append(hidden, test.ID)
			}
			return broke
		})
		if len(hidden) > 0 {
			e.object(record.Finding{
				Kind: record.FindingOldTestsFail, Check: report.Command, Tests: hidden, Paths: settings, Detail: messages(withStatus(report, results.Failed)),
				Message: report.Command + " no longer runs tests that fail on the new code under the base's settings" + naming(hidden),
			})
		}
	}
	e.verdict.Checks[i].Waived = append(e.verdict.Checks[i].Waived, ids(tests)...)
	return nil
}
