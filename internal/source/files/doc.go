// Package files finds a flow's input files, on this machine or in a bucket, and makes batches of them.
//
// Glob patterns or folders go in. Out come the files that are there now or, for a follower, each file once it is
// completely written.
//
//	source.go              the source: which files make a batch, and opening them
//	listing.go, match.go   one look at the patterns; objects.go does that in a bucket
//	marker.go              grouping files by the marker of their folder
//	waiting.go, whole.go   why a group is not complete: a writer, or a part that its names show to be missing
//	watcher.go             looking again and again, for a follower
//	open.go                one file as a part
package files
