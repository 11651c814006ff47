// Command star-schema builds a dimension, its facts and a report from four feeds, on embedded DuckDB, and shows the
// report following a late event and its undo. It works in a temporary folder, and so leaves nothing behind.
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

//go:embed flows feeds late.csv
var files embed.FS

const story = `
# Four feeds become four tables, a dimension, its facts and a report.
run flows
show flows/dim_customer.yaml
show flows/fact_orders.yaml month_end

# It turns out that Ann lived in Rome from 20 January until her next move.
run flows/addresses.yaml late.csv
run flows
show flows/dim_customer.yaml
show flows/fact_orders.yaml month_end

# That was a mistake, so the batch is taken back.
undo flows/addresses.yaml --batch 2 --yes
run flows
show flows/fact_orders.yaml month_end
verify flows`

func main() {
	if err := demonstrate(); err != nil {
		log.Fatal(err)
	}
}

func demonstrate() (err error) {
	dir, err := os.MkdirTemp("", "star-schema-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := errors.Join(os.CopyFS(dir, files), os.Chdir(dir), os.Unsetenv("SCD2C_DB")); err != nil {
		return err
	}
	for line := range strings.SplitSeq(story, "\n") {
		if line == "" || strings.HasPrefix(line, "#") {
			fmt.Println(line)
			continue
		}
		fmt.Println("$ scd2c", line)
		if code := cli.Main(context.Background(), strings.Fields(line), os.Stdin, os.Stdout, os.Stderr); code != 0 {
			return fmt.Errorf("scd2c %s exited with %d", line, code)
		}
	}
	return nil
}
