package session

import (
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/diag"
)

func TestAViewIsKnownHoweverItsEngineRespellsIt(t *testing.T) {
	for _, definition := range []string{
		`CREATE VIEW v AS SELECT id, "na""me" FROM people;`,
		` SELECT people.id,` + "\n" + ` people."na""me" FROM shop.people;`,
		"select `shop`.`people`.`id` AS `id`,`shop`.`people`.`na\"me` AS `na\"me` FROM `shop`.`people`",
	} {
		if got := selectWords(definition); !slices.Equal(got, []string{"id", `na"me`, "FROM", "people"}) {
			t.Errorf("%s: got %q", definition, got)
		}
	}
}

func TestASourcesErrorKeepsItsFactsButNotTheFlowsVariables(t *testing.T) {
	cause := diag.Connection.Errorf("access denied").WithHint("set SCD2C_DB_PASSWORD").WithRetry()
	got := diag.From(ExplainSource(cause))
	if got.Message != "the source's database: access denied" || !got.Retryable || got.Kind != diag.Connection {
		t.Errorf("got %#v", got)
	}
	if !strings.HasPrefix(got.Hint, "check the source's address") || strings.Contains(got.Error(), "SCD2C_DB") {
		t.Errorf("got %q", got)
	}
	if err := ExplainSource(diag.Spec.Errorf("no user")); diag.ExitCode(err) != diag.Misused {
		t.Errorf("%q lost its kind", err)
	}
}
