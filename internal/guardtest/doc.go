// Package guardtest holds no code of its own. Its tests take cheats, honest
// changes and the commits of real projects through whole runs, to see which of
// them the guard stops.
package guardtest
