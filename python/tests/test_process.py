"""The child process: its arguments, its messages, its locks and its end."""

import logging
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import scd2c

ROW = pa.table({"id": [1], "seq": [1]})
COLUMNS = "columns: {id: bigint, seq: bigint}\n"


def children(parent):
    return [int(pid) for tasks in Path(f"/proc/{parent}/task").glob("*/children") for pid in tasks.read_text().split()]


@pytest.fixture
def started(monkeypatch):
    """The command lines of the processes that a test starts."""
    lines, start = [], subprocess.Popen

    def record(command, **settings):
        lines.append(" ".join(map(str, command)))
        return start(command, **settings)

    monkeypatch.setattr(subprocess, "Popen", record)
    return lines


def test_a_password_is_on_no_command_line(make_flow, postgres, started):
    flow = make_flow("vars: {token: none}\n", db=postgres, vars={"token": "hush"})
    assert flow.run(ROW)[0].opened == 1
    assert "for postgres" in flow.sql()
    with pytest.raises(scd2c.ConnectionError):
        make_flow(db=postgres.replace("%3Ard", "%3Ardx")).status()
    for misspelt in postgres.replace("%40", "@").replace("%2F", "/"), postgres + "?password=hush":
        with pytest.raises(scd2c.Error) as raised:
            make_flow(db=misspelt).status()
        assert "ss/w" not in str(raised.value)
    with pytest.raises(scd2c.SpecError, match="password_file"):
        scd2c.init(table="t", source_db=postgres)
    assert len(started) == 5
    for secret in "ss%2Fw", "ss/w", "hush":
        assert secret not in " ".join([*started, repr(flow)])


def test_a_dead_server_may_be_retried(make_flow):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(scd2c.ConnectionError) as raised:
            make_flow(db=f"postgres://me@127.0.0.1:{reserved.getsockname()[1]}/shop").run(ROW)
    assert raised.value.retryable


def test_a_warning_reaches_logging(make_flow, write, caplog):
    flow = make_flow(COLUMNS + "on_bad_row: quarantine\n")
    flow.run(write("a.csv", "id,seq\n1,1\nx,1\n"))
    assert [(name, level) for name, level, text in caplog.record_tuples if text.startswith("a.csv: 1 bad row")] == [
        ("scd2c", logging.WARNING)
    ]
    assert flow.show(quarantine=True).num_rows == 1


def test_the_caller_is_told_that_it_holds_the_file(make_flow, capsys):
    flow = make_flow(wait=3600)
    with duckdb.connect("scd2c.duckdb"), pytest.raises(scd2c.LockError, match="this Python process") as raised:
        flow.run(ROW)
    assert (raised.value.holder_pid, raised.value.retryable) == (os.getpid(), False)
    assert "waiting" not in capsys.readouterr().err
    flow.run(ROW)
    with duckdb.connect("scd2c.duckdb", read_only=True):
        assert flow.show().num_rows == 1
    reader = make_flow("source: {db: scd2c.duckdb, table: people}\n", db="other.duckdb", wait=3600)
    with duckdb.connect("scd2c.duckdb"), pytest.raises(scd2c.Error, match="this Python process"):
        reader.run()


def test_another_holder_is_waited_for(make_flow, capsys):
    holding = "import duckdb, sys; held = duckdb.connect('scd2c.duckdb'); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", holding], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(scd2c.LockError) as raised:
            make_flow(wait=1.5).run(ROW)
    assert (raised.value.holder_pid, raised.value.retryable) == (holder.pid, True)
    assert "waiting for another process" in capsys.readouterr().err


def test_a_follower_stops_with_its_generator_and_tells_of_a_kill(make_flow, write):
    flow = make_flow("source: {files: feed/*.csv}\n")
    os.utime(write("feed/a.csv", "id,seq\n1,1\n"), (0, 0))
    with closing(flow.follow(batch_interval=0.05)) as batches:
        assert next(batches).opened == 1
    assert children(os.getpid()) == []
    os.utime(write("feed/b.csv", "id,seq\n2,1\n"), (0, 0))
    batches = flow.follow()
    next(batches)
    os.kill(children(os.getpid())[0], signal.SIGKILL)
    with pytest.raises(scd2c.InterruptError) as raised:
        list(batches)
    assert raised.value.retryable


HOLD_THE_TARGET = "BEGIN; LOCK people IN EXCLUSIVE MODE; SELECT 'locked';\n"
RUN_A_FRAME = """
import sys, pyarrow, scd2c
scd2c.Flow("flow.yaml", db=sys.argv[1]).run(pyarrow.table({"id": [2], "seq": [1]}))
"""


@pytest.mark.parametrize("interrupt", [os.kill, os.killpg], ids=["Python alone", "its whole group"])
def test_ctrl_c_in_the_middle_of_a_batch_leaves_nothing(make_flow, postgres, tmp_path, interrupt):
    flow = make_flow(db=postgres)
    flow.run(ROW)
    (tmp_path / "tmp").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["psql", "-XqAt", postgres], **pipes) as rival:

        def ask(statement):
            print(statement, file=rival.stdin, flush=True)
            return rival.stdout.readline().strip()

        assert ask(HOLD_THE_TARGET) == "locked"
        # A shell starts a job in the background with the signal ignored.
        script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + RUN_A_FRAME
        environment = {**os.environ, "TMPDIR": str(tmp_path / "tmp")}
        command = [sys.executable, "-c", script, postgres]
        with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as caller:
            blocked = (
                "SELECT count(*), pg_sleep(0.02) FROM pg_locks WHERE relation = 'people'::regclass AND NOT granted;"
            )
            while ask(blocked) == "0|":
                assert caller.poll() is None, caller.stderr.read()
            (child,) = children(caller.pid)
            interrupt(caller.pid, signal.SIGINT)
            assert caller.stderr.read().endswith("KeyboardInterrupt\n")
    assert not Path(f"/proc/{child}").exists()
    assert list((tmp_path / "tmp").iterdir()) == []
    assert len(flow.log()) == flow.show().num_rows == 1
    assert flow.verify().status == "ok"


def test_long_work_shows_progress(make_flow, postgres, capsys):
    flow = make_flow(db=postgres)
    flow.run(ROW)
    # The program is quiet for five seconds.
    slow = """
        CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(5.1); RETURN NEW; END';
        CREATE TRIGGER slow BEFORE INSERT ON people FOR EACH ROW EXECUTE FUNCTION slow()"""
    subprocess.run(["psql", "-Xq", postgres, "--command", slow], check=True)
    flow.run(pa.table({"id": [2], "seq": [1]}))
    assert "arrow.parquet: " in capsys.readouterr().err


def test_a_script_can_end_with_its_follower_open(make_flow, write):
    make_flow("source: {files: feed/*.csv}\n")
    os.utime(write("feed/a.csv", "id,seq\n1,1\n"), (0, 0))
    script = "import scd2c; batches = scd2c.Flow('flow.yaml').follow(); next(batches)"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60, check=False)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert scd2c.Flow("flow.yaml").run()[0].status == "skipped"  # no writer is left
