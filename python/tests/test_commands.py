import dataclasses
import json
import pickle
import re
import subprocess
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import scd2c

COLUMNS = "columns: {id: bigint, seq: bigint, city: text}\n"


def events(*rows):
    return pa.table(list(zip(*rows, strict=True)), names=["id", "seq", "city"])


def test_each_command_has_a_method():
    listing = subprocess.run([scd2c.program(), "--help"], capture_output=True, text=True, check=True).stdout
    commands = set(re.findall(r"^  ([a-z]+)  +[A-Z]", listing, re.MULTILINE)) - {"help", "completion"}
    assert "run" in commands
    for command in commands:
        name = {"compile": "sql", "export": "export_dbt"}.get(command, command)
        methods = [getattr(owner, name) for owner in (scd2c.Flow, scd2c.Folder, scd2c) if hasattr(owner, name)]
        assert methods, command
        assert all(method.__doc__ for method in methods)


def test_a_flow_without_batches(flow):
    with pytest.raises(scd2c.ConnectionError, match="no DuckDB file"):
        flow.show()
    duckdb.connect("scd2c.duckdb").close()
    assert (flow.show().num_rows, flow.log(), flow.status().batches) == (0, [], 0)
    with pytest.raises(scd2c.DifferenceError) as raised:
        flow.status(check=True, max_age=timedelta(hours=26))
    assert raised.value.results[0].problems[0] in raised.value.message


def test_looking_at_a_flow(make_flow):
    flow = make_flow("aggregates: {by_city: {group_by: [city], measures: {n: count(*)}}}\n")
    first, second = flow.run(events((1, 0, "Oslo"), (1, 9, "Rome")), events((1, 5, "Bern")))
    assert (first.opened, second.batch, second.late) == (2, 2, 1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        first.opened = 0
    assert flow.show(as_of=0)["city"].to_pylist() == ["Oslo"]
    assert flow.show(known_at=1)["city"].to_pylist() == ["Oslo", "Rome"]
    assert flow.show("by_city").to_pylist() == [{"city": "Rome", "n": 1}]
    assert flow.diff(0, 5).select(["old_city", "new_city"]).to_pylist() == [{"old_city": "Oslo", "new_city": "Bern"}]
    assert flow.explain(1)["part"].to_pylist() == ["opened a version"] * 3
    status, log = flow.status(), flow.log()
    assert (status.rows, status.aggregates[0].groups) == (3, 1)
    assert [entry.batch_id for entry in log] == [first.batch_id, second.batch_id]
    assert status.last_applied == log[1].time <= datetime.now(timezone.utc)
    assert "people" in flow.plan("mysql")
    assert "`people`" in flow.sql("mysql", part="setup")


def test_changing_a_flow(make_flow):
    flow = make_flow(COLUMNS)
    flow.run(events((1, 1, "Oslo"), (2, 1, "Bern")), events((1, 2, "Rome")))
    assert flow.undo(2).status == "proposed"
    assert flow.show().num_rows == 3
    assert flow.undo(2, yes=True).status == "applied"
    assert flow.log()[1].undone_by == 3
    assert flow.forget(2, yes=True).changes
    flow.compact(1, yes=True)
    assert flow.migrate().status == "idle"
    flow = make_flow(COLUMNS.replace("city", "town"))
    flow.migrate(rename={"city": "town"}, yes=True)
    assert flow.show()["town"].to_pylist() == ["Oslo"]
    flow.reset(all=True, yes=True)
    assert flow.status().batches == 0


def test_adopting_and_verifying(make_flow):
    with duckdb.connect("scd2c.duckdb") as connection:
        connection.sql("CREATE TABLE old AS SELECT 1 AS id, 1 AS seq, 'Oslo' AS city, 1 AS a, NULL::INT AS b")
        connection.sql("CREATE TABLE marked AS SELECT *, false AS gone, 7 AS job FROM old")
    flow = make_flow(COLUMNS)
    assert flow.adopt("marked", start="a", end="b", deleted="gone", ignore="job").status == "proposed"
    flow.adopt("old", start="a", end="b", inclusive_ends=False, yes=True)
    assert flow.verify().checks > 0
    with pytest.raises(scd2c.DifferenceError) as raised:
        flow.verify(events((1, 1, "Rome")))
    assert raised.value.results[0].findings[0].keys


def test_a_dict_reads_from_the_present_folder_and_a_run_id_is_done_once(write):
    source = {"files": Path("feed/*.csv")}
    spec = {"vars": {"env": "dev"}, "target": "t_${env}", "keys": "id", "sequence_by": "seq", "source": source}
    flow = scd2c.Flow({**spec, "keep_undo": timedelta(days=1), "where": "city <> '🏙'"}, vars={"env": "prod"})
    write("feed/a.csv", "id,seq,city\n1,1,Oslo\n")
    assert flow.run(run_id="monday")[0].events == 1
    write("feed/b.csv", "id,seq,city\n1,2,Rome\n")
    assert [(batch.status, batch.events) for batch in flow.run(run_id="monday")] == [("skipped", 1)]
    assert flow.status().waiting.sources == ("feed/b.csv",)
    assert flow.status().target == "t_prod"
    with pytest.raises(scd2c.SpecError, match="evn"):
        scd2c.Flow(spec, vars={"evn": "prod"}).status()


def test_a_run_with_nothing_to_do_has_no_batch(make_flow):
    assert make_flow("source: {files: none/*.csv}\n").run() == []
    assert make_flow().run(events((1, 1, "Oslo"))[:0]) == []


def test_keys_and_paths_are_taken_as_they_are(write):
    flow = scd2c.Flow({"target": "t", "keys": ["a", "b"], "sequence_by": "seq"})
    flow.run(write("--again.csv", 'a,b,seq\n"x,""y",2025-03-01,1\n--yes,2025-03-01,1\n'))
    for text in 'x,"y', "--yes":
        assert flow.show(key=(text, date(2025, 3, 1)))["a"].to_pylist() == [text]
    with pytest.raises(scd2c.SpecError, match="one key"):
        flow.timeline("--yes")


@pytest.mark.parametrize(
    ("output", "times"),
    [
        ("", [1, 2, 3, 4]),
        ('output: {open_end: "9999-12-31"}\n', [date(2025, 3, day) for day in (1, 2, 3, 4)]),
        ('output: {open_end: "9999-12-31"}\n', [datetime(2025, 3, day, tzinfo=timezone.utc) for day in (1, 2, 3, 4)]),
    ],
)
def test_a_timeline_shows_changes_and_gaps(make_flow, output, times):
    flow = make_flow("delete_when: city = 'gone'\n" + output)
    flow.run(events(*zip([1] * 4, times, ["<i>Oslo", "Rome", "gone", "Rome"], strict=True)))
    drawn = flow.timeline(1)._repr_html_()
    marks = [f"● {times[0]}", f"● {times[1]}", f"○ {times[2]} deleted", f"● {times[3]}", "▼ current"]
    assert re.findall("[●○▼][^<]*", drawn) == marks
    assert "<b>&lt;i&gt;Oslo</b>" in drawn


def test_init_writes_a_spec_that_runs(write):
    draft = scd2c.init(write("people.csv", "id,city,updated_at\n1,Oslo,2025-03-01\n"), output="flow.yaml")
    assert "keys: [id]" in draft.guesses
    assert Path("flow.yaml").read_text() == draft.spec
    assert scd2c.Flow("flow.yaml").run()[0].opened == 1


def test_init_takes_a_query():
    duckdb.connect("scd2c.duckdb").close()
    scd2c.init(query="SELECT 1 AS id, 'Oslo' AS city", output="flow.yaml")
    assert scd2c.Flow("flow.yaml").run()[0].opened == 1
    with pytest.raises(scd2c.SpecError, match="list of processes"):
        scd2c.init(query="SELECT * FROM dblink('dbname=shop password=hush', 'SELECT 1') AS t(id int)")


def test_each_snapshot_of_dbt_gets_a_spec_or_a_refusal(write):
    source = {"schema": "main", "identifier": "people", "relation_name": '"main"."people"'}
    config = {"materialized": "snapshot", "strategy": "check", "check_cols": "all"}
    snapshots = {
        f"snapshot.shop.{name}": {
            "name": name,
            "alias": name,
            "schema": "main",
            "raw_code": "select * from {{ source('app', 'people') }}",
            "depends_on": {"nodes": ["source.shop.app.people"]},
            "config": {**config, "unique_key": key},
        }
        for name, key in {"by_id": "id", "by_email": "soundex(email)"}.items()
    }
    metadata = {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "duckdb"}
    manifest = {"metadata": metadata, "nodes": snapshots, "sources": {"source.shop.app.people": source}}
    with pytest.raises(scd2c.SpecError) as raised:
        scd2c.init_dbt(write("manifest.json", json.dumps(manifest)), output="flows", db="shop.duckdb")
    (draft,) = raised.value.results
    assert (raised.value.flow, draft.snapshot) == ("by_email", "by_id")
    assert Path(draft.output).read_text() == draft.spec
    assert re.fullmatch(r"scd2c adopt flows/by_id\.yaml .* --db shop\.duckdb --yes", draft.adopt)


def test_sources_for_dbt(make_flow):
    flow = make_flow(COLUMNS)
    sources = flow.export_dbt(warn_after=timedelta(hours=5), error_after="9d")
    assert re.search(r"name: people\n.*count: 5, period: hour.*count: 216, period: hour", sources, re.DOTALL)
    assert scd2c.Folder(".").export_dbt(warn_after=5 * 3600, error_after="9d") == sources


def test_a_tilde_is_the_home_folder(write, monkeypatch):
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    scd2c.init(write("home/a.csv", "id,seq\n1,1\n"), output="~/flow.yaml")
    assert scd2c.Flow("~/flow.yaml", db="~/a.duckdb").run("~/a.csv")[0].opened == 1
    assert Path("home/a.duckdb").exists()


def test_a_folder(write):
    for name in "ab":
        write(
            f"flows/{name}.yaml",
            f"target: {name}\nkeys: id\nsequence_by: seq\nsource: {{files: {name}.csv}}\n{COLUMNS}",
        )
    write("flows/a.csv", "id,seq,city\n,1,Oslo\n")
    write("flows/b.csv", "id,seq,city\n1,1,Oslo\n")
    folder = scd2c.Folder("flows")
    with pytest.raises(scd2c.DataError) as raised:
        folder.run()
    assert (raised.value.flow, raised.value.others) == ("a", ())
    assert [(batch.flow, batch.opened) for batch in raised.value.results] == [("b", 1)]
    assert [status.failure is None for status in folder.status()] == [False, True]
    write("flows/a.csv", "id,seq,city\n1,1,Oslo\n")
    following = folder.follow()
    assert next(batch for batch in following if batch.status == "applied").flow == "a"
    following.close()
    assert sorted(verdict.flow for verdict in folder.verify()) == ["a", "b"]
    assert folder.plan(format="mermaid").startswith("flowchart")
    assert folder.sql("postgres").count("Written by scd2c") == 2
    with pytest.raises(scd2c.DifferenceError) as raised:
        folder.golden("duckdb")
    assert {snapshot.change for snapshot in raised.value.results} == {"missing"}
    assert folder.golden("duckdb", update=True)
    assert folder.golden() == []


def test_each_mistake_of_a_spec_has_its_place(make_flow):
    with pytest.raises(scd2c.SpecError) as raised:
        make_flow("sdc: 1\non_tie: first\n").plan()
    error = pickle.loads(pickle.dumps(raised.value))  # as between a scheduler's processes
    assert (error.kind, error.retryable, str(error)) == ("spec", False, str(raised.value))
    assert [mistake.place.line for mistake in error.mistakes] == [4, 5]
    assert error.place == scd2c.Place(file="flow.yaml", line=4, column=1)
    assert "scd" in error.hint


def test_a_failure_tells_which_batches_stay(make_flow, write):
    flow = make_flow(COLUMNS)
    with pytest.raises(scd2c.DataError) as raised:
        flow.run(events((1, 1, "Oslo")), write("bad.csv", "id,seq,city\nx,2,Rome\n"))
    assert (raised.value.source, raised.value.place.line) == ("bad.csv", 2)
    assert [batch.batch for batch in raised.value.results] == [1]


def test_a_missing_source_table_is_a_schema_error(make_flow):
    with pytest.raises(scd2c.SchemaError):
        make_flow("source: {table: missing}\n").run()
