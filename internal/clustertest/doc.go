// Package clustertest runs the real binary as a cluster: a real Postgres, a bare
// remote, and workers that are processes with homes of their own. It then kills,
// freezes and cuts them off. Its tests have the build tag integration.
package clustertest
