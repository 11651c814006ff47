package connections

import (
	"fmt"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

// It joins by a column that is no key, and so needs an index.
const joinedPeople = `
target: joined
from: people.yaml
join: {other: {flow: people.yaml, on: {id: spend}}}
select: {name: name, other: other.name}
`

func TestLeastPrivilegesOfAJoinedFlow(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed)
		p.Write("people.yaml", people.Feed)
		accounts := 0
		as := func(privileges, command string, args ...string) rig.Result {
			accounts++
			return p.Try(command, append(args, "--db",
				withPassword(account(p, fmt.Sprint("u", accounts), privileges, ""), accountPassword))...)
		}
		rig.Exits(t, as(toCreate, "run", p.Batch()), 0)
		p.SetSpec(joinedPeople)
		rig.Exits(t, as(toCreate, "run"), 1, "INDEX", "docs/connections.md")
		rig.Exits(t, as(toCreate+", INDEX", "run"), 0)

		p.SetSpec(people.Feed)
		rig.Exits(t, as(toRun, "run", p.Batch()), 0)
		p.SetSpec(joinedPeople)
		rig.Exits(t, as(toLook, "status", "--check"), 3, "behind")
		rig.Exits(t, as(toRun, "run", "--dry-run"), 0)
		rig.Exits(t, as(toRun, "run"), 0)
		rig.Exits(t, as(toLook, "status", "--check"), 0)
		rig.Exits(t, as(toVerify, "explain", "--key", "1"), 0)
		rig.Exits(t, as(toVerify, "verify"), 0)
		rig.Exits(t, as(toCreate+", INDEX", "reset", "--yes"), 0)
	}, rig.MySQL, rig.MariaDB)
}

func TestLeastPrivilegesOfAJoinedFlowOnPostgres(t *testing.T) {
	const (
		connect = "GRANT CONNECT, TEMPORARY ON DATABASE DB TO ROLE; GRANT USAGE ON SCHEMA public TO ROLE"
		create  = "GRANT CREATE ON SCHEMA public TO ROLE"
		read    = "GRANT SELECT ON ALL TABLES IN SCHEMA public TO ROLE"
		write   = "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO ROLE"
	)
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		p.SetSpec(people.Feed)
		p.Write("people.yaml", people.Feed)
		roles := 0
		with := func(grants ...string) func(command string, args ...string) rig.Result {
			roles++
			address := withPassword(role(p, fmt.Sprint("u", roles), grants...), accountPassword)
			return func(command string, args ...string) rig.Result {
				return p.Try(command, append(args, "--db", address)...)
			}
		}
		owner := with(connect, create)
		rig.Exits(t, owner("run", p.Batch()), 0)
		p.SetSpec(joinedPeople)
		rig.Exits(t, owner("run"), 0)

		loader, reader := with(connect, write), with(connect, read)
		p.SetSpec(people.Feed)
		rig.Exits(t, loader("run", p.Batch()), 0)
		p.SetSpec(joinedPeople)
		rig.Exits(t, reader("status", "--check"), 3, "behind")
		rig.Exits(t, loader("run", "--dry-run"), 0)
		rig.Exits(t, loader("run"), 0)
		rig.Exits(t, reader("explain", "--key", "1"), 0)
		rig.Exits(t, reader("verify"), 0)
		rig.Exits(t, owner("reset", "--yes"), 0)
	})
}
