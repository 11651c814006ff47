package connections

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestLeastPrivilegesInAStateSchema(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed)
		state, accounts := p.Schema("state"), 0
		as := func(privileges, inState, command string, args ...string) rig.Result {
			accounts++
			u := account(p, fmt.Sprint("u", accounts), privileges, "")
			p.Exec(t, fmt.Sprintf("GRANT %s ON %s.* TO '%s'@'%%'", inState, state, u.User.Username()))
			return p.Try(command, append(args, "--db", withPassword(u, accountPassword))...)
		}
		p.Do("run", p.Batch())
		p.SetSpec(people.Feed + "state_schema: " + state)
		rig.Exits(t, as(toLook, toLook, "migrate"), 0)
		rig.Exits(t, as(toCreate, toCreate, "migrate", "--yes"), 1, "the tables are where they were")
		rig.Exits(t, as(toChange, toChange, "migrate", "--yes"), 0)
		rig.Exits(t, as(toRun, "SELECT, INSERT, UPDATE, DELETE", "run", p.Batch()), 0)
		rig.Exits(t, as(toLook, toLook, "status", "--check"), 0)

		// An account that cannot see the state schema does not take the flow for a new one.
		p.SetSpec(people.Feed)
		rig.Exits(t, as(toChange, "USAGE", "run", p.Write("new.csv", people.Header+"1,1,a,b,1,U\n")), 1,
			"is not this flow's", "state_schema")
		rig.Exits(t, as(toChange, "USAGE", "reset", "--yes"), 1, "sees none of", "state_schema")
	}, rig.MySQL, rig.MariaDB)
}

func TestLeastPrivilegesInAStateSchemaOnPostgres(t *testing.T) {
	const connect = "GRANT CONNECT, TEMPORARY ON DATABASE DB TO ROLE; GRANT USAGE ON SCHEMA public, state TO ROLE"
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		p.Exec(t, "CREATE SCHEMA state")
		as := func(name string, grants ...string) func(command string, args ...string) rig.Result {
			address := withPassword(role(p, name, grants...), accountPassword)
			return func(command string, args ...string) rig.Result {
				return p.Try(command, append(args, "--db", address)...)
			}
		}
		owner := as("owner", connect, "GRANT CREATE ON SCHEMA public TO ROLE")
		spec := strings.Replace(people.Feed, "target: people", "target: public.people", 1)
		p.SetSpec(spec)
		rig.Exits(t, owner("run", p.Batch()), 0)
		p.SetSpec(spec + "state_schema: state")
		rig.Exits(t, owner("migrate", "--yes"), 1, "permission denied", "the tables are where they were")
		p.SetSpec(spec)
		rig.Exits(t, owner("run", p.Batch()), 0)

		p.SetSpec(spec + "state_schema: state")
		p.Exec(t, "GRANT CREATE ON SCHEMA state TO owner_"+p.URL(t).Path[1:])
		rig.Exits(t, owner("migrate", "--yes"), 0)
		daily := as("daily", connect,
			"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public, state TO ROLE")
		rig.Exits(t, daily("run", p.Batch()), 0)
		rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
	})
}

// grantTables gives an account the schemas, and the tables that they have.
func grantTables(schemas string) string {
	return "GRANT CONNECT, TEMPORARY ON DATABASE DB TO ROLE; GRANT ALL ON SCHEMA " + schemas + " TO ROLE; " +
		"GRANT ALL ON ALL TABLES IN SCHEMA " + schemas + " TO ROLE"
}

func TestForgetStopsAtAReaderWhoseStateIsHidden(t *testing.T) {
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		p.SetSpec(people.Feed)
		p.Do("run", p.Write("1.csv", people.Header+"1,1,Erasmus,b,1,U\n"))
		joined := *p.Flow
		joined.SpecPath = p.Write("names.yaml",
			"target: names\nstate_schema: state\nfrom: flow.yaml\nselect: {name: name}\n")
		joined.Do("run")
		address := withPassword(role(p, "eraser", grantTables("public")), accountPassword)
		rig.Exits(t, p.Try("forget", "--key", "1", "--yes", "--db", address), 1, "names is a flow's", "state_schema")
		rig.Contains(t, p.Do("show"), "Erasmus")
	})
}

func TestANamesakesStateNeedsNoRights(t *testing.T) {
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		p.SetSpec(people.Feed + "state_schema: state")
		batch := p.Batch()
		p.Do("run", batch)
		p.Exec(t, "CREATE SCHEMA shop")
		// The catalog lists those tables, though their schema is closed.
		u := role(p, "shop", grantTables("shop"), "GRANT SELECT ON ALL TABLES IN SCHEMA state TO ROLE")
		p.SetSpec(strings.Replace(people.Feed, "target: people", "target: shop.people", 1))
		rig.Exits(t, p.Try("run", batch, "--db", withPassword(u, accountPassword)), 0)
	})
}

func TestAStateSchemaWithTheAccountsNameGetsNoTarget(t *testing.T) {
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		p.SetSpec(people.Feed + "state_schema: " + p.Query(t, "SELECT current_user::TEXT")[0])
		batch := p.Write("1.csv", people.Header+"1,1,Erasmus,b,1,U\n")
		p.Do("run", batch)
		p.Do("forget", "--key", "1", "--yes")
		p.Do("reset", "--yes")
		rig.Contains(t, p.Do("run", "--json", batch), `"forgotten":1`)
		rig.Lists(t, p.TablesIn("public"), "people")
	})
}

func TestForgetStopsAtAReaderThatIsHiddenWhole(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed)
		p.Do("run", p.Write("1.csv", people.Header+"1,1,Erasmus,b,1,U\n"))
		marts, joined := p.Schema("marts"), *p.Flow
		p.Exec(t, "CREATE SCHEMA IF NOT EXISTS "+marts)
		joined.SpecPath = p.Write("names.yaml", "target: "+marts+".names\nfrom: flow.yaml\nselect: {name: name}\n")
		joined.Do("run")
		var eraser *url.URL
		drop := "DROP SCHEMA " + marts
		if on == rig.Postgres {
			eraser, drop = role(p, "eraser", grantTables("public")), drop+" CASCADE"
		} else {
			eraser = account(p, "eraser", toChange, "")
		}
		address := withPassword(eraser, accountPassword)
		rig.Exits(t, p.Try("forget", "--key", "1", "--yes", "--db", address), 1, "a joined flow reads", "privilege")
		rig.Contains(t, p.Do("show"), "Erasmus")
		p.Exec(t, drop)
		p.Do("forget", "--key", "1", "--yes")
	}, rig.Postgres, rig.MySQL)
}
