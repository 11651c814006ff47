// Command scd2c keeps a slowly-changing-dimension history from a change feed. Run scd2c --help for its commands.
package main

import "github.com/scd2c/scd2c/internal/cli"

func main() { cli.Process() }
