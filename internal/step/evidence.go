package step

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/millrun/millrun/internal/workspace"
	"github.com/millrun/millrun/record"
)

// citation matches path:line, path#Lline and "path line N", and the "//" before a
// host and port that only look like one.
var citation = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([\pL\pN_./@+\[\]$~-]+)(?::|#L|,? line )(\d+)`) })

// checkEvidence refuses a review that meets a criterion by citing a line that the
// candidate does not have.
func (w *work) checkEvidence(ctx context.Context, reply json.RawMessage) error {
	var review record.Review
	if err := json.Unmarshal(reply, &review); err != nil {
		return err
	}
	var faults []error
	for _, criterion := range review.Criteria {
		if !criterion.Met {
			continue
		}
		for _, at := range citation().FindAllStringSubmatchIndex(criterion.Evidence, -1) {
			name := criterion.Evidence[at[2]:at[3]]
			line, _ := strconv.Atoi(criterion.Evidence[at[4]:at[5]]) // Too large a number is past any file's end.
			lines, err := w.longestCited(ctx, strings.TrimPrefix(name, w.State.Worktree+"/"), criterion.Evidence[:at[3]])
			if err != nil {
				return err
			}
			if (lines >= 0 || looksLikeFile(name)) && (line < 1 || line > lines) {
				faults = append(faults, fmt.Errorf("criterion %d cites %s:%d, which is not in the changed tree; cite a line that exists", criterion.ID, name, line))
			}
		}
	}
	return errors.Join(faults...)
}

// longestCited returns the lines in the longest file that a citation may mean, or -1 if there is none.
func (w *work) longestCited(ctx context.Context, name, before string) (int, error) {
	lines := -1
	for _, part := range w.parts() {
		files, err := part.files(ctx, part.State.Tree)
		if err != nil {
			return 0, err
		}
		contents, err := part.Repo.Contents(ctx, citedFiles(files, strings.TrimPrefix(name, part.prefix()), before))
		if err != nil {
			return 0, err
		}
		for _, content := range contents {
			lines = max(lines, countLines(content))
		}
	}
	return lines, nil
}

// citedFiles returns the files that a citation may mean. It may give only the
// end of a path, and before holds the start of one that has a space in it.
func citedFiles(files []workspace.File, name, before string) []workspace.File {
	const most = 20
	name = path.Clean(strings.TrimLeft(name, "["))
	var cited []workspace.File
	for _, file := range files {
		if file.Path == name {
			return []workspace.File{file}
		}
		if len(cited) < most && (strings.HasSuffix(file.Path, "/"+name) || strings.Contains(file.Path, " ") && strings.HasSuffix(before, file.Path)) {
			cited = append(cited, file)
		}
	}
	return cited
}

func looksLikeFile(name string) bool {
	extension := strings.TrimPrefix(path.Ext(name), ".")
	return !strings.HasPrefix(name, "//") && (strings.Contains(name, "/") || strings.HasSuffix(name, "file") && name != "file" || strings.Trim(extension, "0123456789") != "")
}

func countLines(content []byte) int {
	return bytes.Count(bytes.TrimSuffix(content, []byte("\n")), []byte("\n")) + min(len(content), 1)
}
