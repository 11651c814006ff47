package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Process is Main for a whole process: with its arguments, streams and signals.
func Process() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
