// Package files finds a flow's input files.
//
// Glob patterns or folders go in, and paths come out. Match lists the files that
// are there now. A Watcher reports each file once it is completely written.
package files
