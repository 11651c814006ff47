// Command late-event shows a late event splitting a version, on embedded DuckDB.
// It types scd2c's commands into a temporary folder, and so leaves nothing behind.
package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/scd2c/scd2c/internal/cli"
)

//go:embed flow.yaml first.csv late.csv
var files embed.FS

func main() {
	if err := demonstrate(); err != nil {
		log.Fatal(err)
	}
}

func demonstrate() (err error) {
	dir, err := os.MkdirTemp("", "late-event-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := errors.Join(os.CopyFS(dir, files), os.Chdir(dir), os.Unsetenv("SCD2C_DB")); err != nil {
		return err
	}
	return errors.Join(
		cat("flow.yaml"),
		cat("first.csv"), scd2c("run", "flow.yaml", "first.csv"), scd2c("show", "flow.yaml"),
		cat("late.csv"), scd2c("run", "flow.yaml", "late.csv"), scd2c("show", "flow.yaml"),
	)
}

func cat(name string) error {
	text, err := files.ReadFile(name)
	fmt.Printf("\n$ cat %s\n%s", name, text)
	return err
}

func scd2c(args ...string) error {
	fmt.Println("$ scd2c", strings.Join(args, " "))
	if code := cli.Main(context.Background(), args, os.Stdin, os.Stdout, os.Stderr); code != 0 {
		return fmt.Errorf("scd2c %s exited with %d", args[0], code)
	}
	return nil
}
