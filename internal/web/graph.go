package web

import (
	"cmp"
	"fmt"

	"github.com/millrun/millrun"
	"github.com/millrun/millrun/record"
)

// The size of a task's box, and of the cell that it stands in.
const (
	boxWidth, boxHeight   = 176, 46
	cellWidth, cellHeight = 220, 60
)

// graph is a goal's tasks, each in the column after the last that it depends on.
type graph struct {
	Width, Height int
	Boxes         []*box
	// Edges are SVG paths.
	Edges []string
}

type box struct {
	record.Task
	Status record.StepStatus
	X, Y   int
}

// taskStep returns a task's step. One whose id is also a step's name has a prefix.
func taskStep(run *millrun.Run, id string) record.Step {
	if step := stepOf(run, "task:"+id); step.ID != "" {
		return step
	}
	return stepOf(run, id)
}

func tasksOf(run *millrun.Run) []record.Task {
	if run.Settings.Graph == nil {
		return nil
	}
	return run.Settings.Graph.Tasks
}

func graphOf(run *millrun.Run) *graph {
	g, boxes, columns := &graph{}, map[string]*box{}, map[string]int{}
	for _, task := range tasksOf(run) {
		boxes[task.ID] = &box{Task: task, Status: cmp.Or(statusIn(run, taskStep(run, task.ID).Status), "pending")}
		g.Boxes = append(g.Boxes, boxes[task.ID])
	}
	// A stored graph has no cycle and no unknown dependency.
	var columnOf func(id string) int
	columnOf = func(id string) int {
		column, known := columns[id]
		if !known {
			for _, dependency := range boxes[id].Dependencies {
				column = max(column, columnOf(dependency)+1)
			}
			columns[id] = column
		}
		return column
	}
	rows := map[int]int{}
	for _, b := range g.Boxes {
		column := columnOf(b.ID)
		b.X, b.Y = 1+column*cellWidth, 1+rows[column]*cellHeight
		rows[column]++
		g.Width, g.Height = max(g.Width, b.X+boxWidth+1), max(g.Height, b.Y+cellHeight)
	}
	for _, to := range g.Boxes {
		for _, id := range to.Dependencies {
			g.Edges = append(g.Edges, edge(boxes[id], to))
		}
	}
	return g
}

// edge passes any columns between two boxes in the gap under a row, and never behind a box.
func edge(from, to *box) string {
	const gap = cellWidth - boxWidth
	bend := func(x, y, toY int) string {
		return fmt.Sprintf("C%d %d %d %d %d %d", x+gap/2, y, x+gap/2, toY, x+gap, toY)
	}
	x, y, toY := from.X+boxWidth, from.Y+boxHeight/2, to.Y+boxHeight/2
	if to.X-x == gap {
		return fmt.Sprintf("M%d %d%s", x, y, bend(x, y, toY))
	}
	under := from.Y + (boxHeight+cellHeight)/2
	return fmt.Sprintf("M%d %d%sH%d%s", x, y, bend(x, y, under), to.X-gap, bend(to.X-gap, under, toY))
}
