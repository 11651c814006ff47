//go:build cgo

package duckdb

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
)

func TestALookUpThatFailsAfterASurveyGivesItsError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.duckdb")
	ask(t, path, "CREATE TABLE surveyed (n INT); CREATE TABLE other (n INT); SELECT 1")
	driver, err := Open(path, engine.Options{})
	check(t, err)
	surveyed, other := &ir.Table{Name: "surveyed"}, &ir.Table{Name: "other"}
	check(t, engine.New(driver, engine.Options{}).With(t.Context(), func(c *engine.Conn) error {
		_, err := c.Survey(t.Context(), surveyed)
		check(t, err)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if catalog, err := c.Recall(ended, surveyed); err != nil || !catalog.Has(surveyed) {
			t.Errorf("the survey alone gave %v, %v", catalog, err)
		}
		if catalog, err := c.Recall(ended, surveyed, other); !errors.Is(err, context.Canceled) || len(catalog) > 0 {
			t.Errorf("a look-up that was cancelled gave %v, %v", catalog, err)
		}
		catalog, err := c.Recall(t.Context(), surveyed, other)
		if !catalog.Has(surveyed) || !catalog.Has(other) {
			t.Errorf("got %v", catalog)
		}
		return err
	}))
}
