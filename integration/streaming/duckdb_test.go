package streaming

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

func TestAVacuumThatIsDueOutlastsLaterBatches(t *testing.T) {
	p := people.New(t, rig.DuckDB, people.Feed)
	settings := func(count int) (sent []string) {
		_, err := p.Run(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
			if strings.Contains(sql, "max_vacuum_tasks") {
				sent = append(sent, strings.Fields(sql)[0])
			}
			return nil
		}}, runner.Job{Files: batches(p, count)})
		rig.Must(t, err)
		return sent
	}
	rig.Equal(t, "the settings", fmt.Sprint(settings(6), settings(4), settings(1)), "[SET] [SET RESET] [SET]")
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
}
