package spec

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	taskLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:^\x{FEFF}?|[\r\n])[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]*\[([ \t]*[^\]\s]?[ \t]*)\]([^\r\n]*)`)
	})
	taskID    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d+)(?:\.\d+)+[A-Za-z]*(?:\s+|$)`) })
	taskGroup = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d+)\.(?:\s|$)`) })
)

type task struct {
	// id is such as "1.2", whose group is "1". Both may be empty.
	id, group, text string
	done            bool
	// boxStart and boxEnd are the offsets of what is between the brackets.
	boxStart, boxEnd int
}

func readTasks(content []byte) []task {
	var tasks []task
	for _, at := range taskLine().FindAllSubmatchIndex(content, -1) {
		box, text := string(content[at[2]:at[3]]), string(content[at[4]:at[5]])
		isLink := strings.HasPrefix(text, "(") || strings.HasPrefix(text, "[")
		if isLink && (box == "" || trim(box) != "") {
			continue
		}
		t := task{text: trim(text), done: strings.EqualFold(trim(box), "x"), boxStart: at[2], boxEnd: at[3]}
		if id := taskID().FindStringSubmatch(t.text); id != nil {
			t.id, t.group, t.text = trim(id[0]), id[1], t.text[len(id[0]):]
		}
		tasks = append(tasks, t)
	}
	return tasks
}

// Ticked returns a copy in which every task is done and all other bytes are kept.
func (c *Change) Ticked() *Change {
	ticked := &Change{Name: c.Name, Files: maps.Clone(c.Files)}
	content := bytes.Clone(c.Files[tasksFile])
	for _, t := range slices.Backward(readTasks(content)) {
		if !t.done {
			content = slices.Replace(content, t.boxStart, t.boxEnd, 'x')
			ticked.Files[tasksFile] = content
		}
	}
	return ticked
}

func (c *Change) checkTasks(found *problems) {
	lines := readLines(c.place(tasksFile).path, c.Files[tasksFile], new(problems))
	if len(readTasks(c.Files[tasksFile])) == 0 {
		for _, l := range lines {
			if _, isItem := cutBullet(l.text); isItem && !l.fenced && !l.commented {
				found.warnf(l.place, `no list item has a box, so none counts as a task; write "- [ ] 1.1 Text"`)
				break
			}
		}
		return
	}
	first := map[string]int{}
	_, groups := sections(lines)
	for _, group := range groups {
		number := taskGroup().FindStringSubmatch(group.title())
		if number == nil {
			continue
		}
		for _, l := range group.body() {
			tasks := readTasks([]byte(l.text))
			if len(tasks) == 0 || tasks[0].id == "" {
				continue
			}
			t := tasks[0]
			if strings.TrimLeft(t.group, "0") != strings.TrimLeft(number[1], "0") {
				found.warnf(l.place, "task %s is under group %s; renumber or move it", t.id, number[1])
			}
			if earlier, seen := first[t.id]; seen {
				found.warnf(l.place, "task %s is also at line %d", t.id, earlier)
			} else {
				first[t.id] = l.number
			}
		}
	}
}
