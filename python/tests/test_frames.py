import logging
import tempfile
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scd2c

EAST = timezone(timedelta(hours=2))


def rows(values, seq=1):
    return {"id": list(range(len(values))), "seq": [seq] * len(values), "v": values}


def current(flow):
    return flow.show(current=True)["v"].to_pylist()


def test_types_come_back_exactly(make_flow, db):
    columns = {
        "big": (pa.int64(), 2**63 - 1),
        "amount": (pa.decimal128(38, 10), Decimal("12345678901234567890.0123456789")),
        "zip": (pa.string(), "00123"),
        "blank": (pa.string(), ""),
        "ratio": (pa.float64(), 0.1 + 0.2),
        "flag": (pa.bool_(), False),
        "day": (pa.date32(), date(1, 1, 1)),
        "clock": (pa.time64("us"), time(23, 59, 59, 999999)),
        "naive": (pa.timestamp("us"), datetime(2025, 3, 30, 2, 30, 0, 1)),
        "instant": (pa.timestamp("us", "UTC"), datetime(2025, 7, 1, 12, tzinfo=EAST)),
        "raw": (pa.binary(), b"\x00\xff"),
        "uid": (pa.uuid(), UUID(int=7).bytes),
    }
    sent = pa.table({name: pa.array([value, None], kind) for name, (kind, value) in columns.items()})
    flow = make_flow(db=db)
    flow.run(sent.append_column("id", [[1, 2]]).append_column("seq", [[1, 1]]))
    got = flow.show()
    assert got.select(sent.column_names).equals(sent)
    assert got["__END_AT"].type == pa.int64()


@pytest.mark.parametrize(
    ("library", "convert"),
    [
        ("pandas", lambda table: table.to_pandas()),
        ("polars", pl.from_arrow),
        ("polars", lambda table: pl.from_arrow(table).lazy()),
        ("arrow", lambda table: table.to_reader()),
        ("duckdb", lambda table: duckdb.connect().from_arrow(table)),
    ],
)
def test_each_library_goes_in(flow, library, convert):
    row = {"id": 2**53 + 1, "seq": 1, "zip": "007", "sum": Decimal("1.50"), "at": datetime(2025, 7, 1, tzinfo=EAST)}
    table = pa.Table.from_pylist([row])
    first, again = flow.run(convert(table), convert(table))
    assert (first.status, again.status) == ("applied", "skipped")
    assert first.source.endswith(f"{library}.parquet")
    assert flow.show().select(list(row)).to_pylist() == [row]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_later_decimal_may_be_longer_on_both_sides(flow, make):
    flow.run(make(rows([Decimal("1.5")])))
    flow.run(make(rows([Decimal("123456789012.125")], seq=2)))
    assert flow.show()["v"].to_pylist() == [Decimal("1.5"), Decimal("123456789012.125")]


def test_a_chosen_scale_stays_and_narrow_integers_widen(flow):
    first = duckdb.sql("SELECT 1::TINYINT AS id, 1 AS seq, 1.50::DECIMAL(12,2) AS v")
    flow.run(first, duckdb.sql("SELECT 5000000000 AS id, 5000000000 AS seq, 12345678901234.25 AS v"))
    assert [str(value) for value in current(flow)] == ["1.50", "12345678901234.25"]


def test_listed_types_win_over_widened_ones(make_flow):
    flow = make_flow('columns: {id: int, seq: int, v: "decimal(5,2)", note: bigint}\n')
    flow.run(pd.DataFrame({**rows([Decimal("1.50")]), "note": [None]}))
    assert flow.show().schema.types[:4] == [pa.int32(), pa.int32(), pa.decimal128(5, 2), pa.int64()]


@pytest.mark.parametrize(
    "make",
    [
        lambda values: pd.DataFrame(rows(pd.Series(values, dtype=object))),
        lambda values: pl.DataFrame(rows(values), schema_overrides={"v": pl.Int128}),
    ],
)
def test_integers_beyond_64_bits(flow, make):
    flow.run(make([2**64, None]), make([1, -(10**37)]).pipe(later))
    assert current(flow) == [1, -(10**37)]
    with pytest.raises(scd2c.DataError, match='"v"'):
        flow.run(make([10**38]))


def later(frame):
    return frame.assign(seq=2) if isinstance(frame, pd.DataFrame) else frame.with_columns(seq=2)


@pytest.mark.parametrize(
    "frame", [pd.DataFrame(rows([None])), pd.DataFrame(rows([float("nan")])), pl.DataFrame(rows([None]))]
)
def test_a_first_frame_must_tell_each_type(flow, frame):
    with pytest.raises(scd2c.DataError, match='"v" has no value'):
        flow.run(frame)
    flow.run(pa.table(rows([7], seq=0)))
    flow.run(frame)
    assert flow.show()["v"].to_pylist() == [7, None]


def test_integers_with_a_gap(flow, caplog):
    with pytest.raises(scd2c.DataError, match="rounded to floats"):
        flow.run(pd.DataFrame(rows([2**53 + 1, None])))
    with caplog.at_level(logging.WARNING):
        flow.run(pd.DataFrame(rows([1, None])), dry_run=True)
    assert "Int64" in caplog.text
    flow.run(pd.DataFrame(rows(pd.array([2**53 + 1, None], "Int64"))))
    assert current(flow) == [2**53 + 1, None]
    flow.run(pd.DataFrame(rows([None, 2], seq=2)))
    assert current(flow) == [None, 2]


def test_the_first_of_a_calls_frames_decides(flow):
    with pytest.raises(scd2c.DataError, match="rounded"):
        flow.run(pa.table(rows([Decimal("1.5")])), pa.table(rows([0.1234567891234], seq=2)))
    flow.reset(yes=True)
    whole = pd.DataFrame(rows([1, 2]))
    with pytest.raises(scd2c.DataError, match="does not fit bigint"):
        flow.run(whole, pd.DataFrame(rows([2.5], seq=2)))
    flow.reset(yes=True)
    flow.run(whole, pd.DataFrame(rows([None], seq=2)), pd.DataFrame(rows([None, 3], seq=3)))
    assert current(flow) == [None, 3]


def test_a_later_column_without_values_does_not_make_text(flow):
    pq.write_table(pa.table(rows([None], seq=3)), "blank.parquet")
    flow.run(pd.DataFrame(rows([date(2025, 3, 1)])), pd.DataFrame(rows([float("nan")], seq=2)), "blank.parquet")
    assert flow.show()["v"].to_pylist() == [date(2025, 3, 1), None]


@pytest.mark.parametrize("listed", ["", "columns: {id: bigint, seq: bigint}\n"])
def test_a_column_that_comes_later_is_checked_and_widened_too(make_flow, listed):
    flow = make_flow("on_new_column: add\n" + listed)
    flow.run(pd.DataFrame({"id": [0], "seq": [0]}))
    with pytest.raises(scd2c.DataError, match='"v" has no value'):
        flow.run(pd.DataFrame(rows([None])))
    for seq, value in enumerate([Decimal("1.5"), Decimal("10.25"), None], 1):
        flow.run(pd.DataFrame(rows([value], seq)))
    assert flow.show()["v"].to_pylist() == [None, Decimal("1.5"), Decimal("10.25"), None]


def test_a_column_that_is_renamed_or_ignored_needs_no_type(make_flow):
    columns = "columns: {id: bigint, seq: bigint, w: {type: int, from: V}}\n"
    assert make_flow(columns + "on_new_column: add\n").run(pd.DataFrame(rows([None])))
    assert make_flow(columns + "on_new_column: ignore\n").run(pd.DataFrame(rows([1], seq=2)).assign(other=None))


def test_a_first_frame_with_decimals_is_skipped_the_second_time(flow):
    frame = pd.DataFrame(rows([Decimal("1.50")]))
    assert [flow.run(frame)[0].status for _ in range(2)] == ["applied", "skipped"]


def test_a_dict_does_not_depend_on_those_beside_it(flow):
    held = {"n": np.int64(2**53 + 1), "sum": Decimal("0.10"), "on": date(2025, 3, 1), "of": np.array([1, np.nan])}
    flow.run(pd.DataFrame(rows([held, {"n": "many", "ok": True}, {}, None])))
    assert flow.run(pd.DataFrame(rows([held], seq=2)))[0].opened == 0
    first = '{"n":9007199254740993,"of":[1,null],"on":"2025-03-01","sum":0.1}'
    assert current(flow) == [first, '{"n":"many","ok":true}', "{}", None]


def test_only_a_named_index_is_a_column(flow):
    frame = pd.DataFrame(rows(["a", "b", "c", "d"]))
    flow.run(frame[frame.v != "b"], frame.set_index("id"), frame.drop(columns="id").rename_axis("id"))
    flow.run(frame.set_index("id", drop=False), pa.Table.from_pandas(frame.iloc[[0, 1, 3]]))
    assert flow.show().column_names == ["id", "seq", "v", "__START_AT", "__END_AT"]
    assert current(flow) == ["a", "b", "c", "d"]


def test_categories_and_nested_values(flow):
    frame = pl.DataFrame({**rows(["a", "b"]), "tags": [["x"], []]}, schema_overrides={"v": pl.Categorical})
    flow.run(frame, pa.table(later(frame)))
    assert current(flow) == ["a", "b"]
    assert flow.show()["tags"].to_pylist() == ['["x"]', "[]"]


def objects(*values):
    return pd.DataFrame(rows(pd.Series(values, dtype=object)))


UNTYPED = {
    "duration": pd.DataFrame(rows([timedelta(days=1)])),
    "period": pd.DataFrame(rows([pd.Period("2025-03")])),
    "number and text": objects(1, "a"),
    "number and boolean": objects(1.5, True),
    "text and bytes": objects("a", b"b"),
    "date and time": objects(date(2025, 3, 1), datetime(2025, 3, 1, 5)),
    "zone and none": objects(datetime(2025, 3, 1), datetime(2025, 3, 1, tzinfo=EAST)),
    "clock with a zone": objects(time(5, tzinfo=EAST)),
    "duration in a dict": objects({"a": timedelta(days=1)}),
    "nested duration": pl.DataFrame(rows([[timedelta(days=1)]])),
    "object": pl.DataFrame(rows([object()])),
    **{
        value: duckdb.sql(f"SELECT 1 AS id, 1 AS seq, {value} AS v")
        for value in ("INTERVAL 1 DAY", "'05:00:00+02'::TIMETZ", "['101'::BIT]", "1::UHUGEINT")
    },
}


@pytest.mark.parametrize("frame", UNTYPED.values(), ids=UNTYPED)
def test_what_has_no_type_is_refused_by_name(flow, frame):
    with pytest.raises(scd2c.DataError, match='column "v"'):
        flow.run(frame)


@pytest.mark.parametrize(
    ("values", "said"), [([1.0, float("nan")], "NaN"), (pa.array([1], pa.timestamp("ns")), "sub_microseconds")]
)
def test_what_cannot_be_stored_exactly_is_refused(flow, values, said):
    with pytest.raises(scd2c.DataError, match=said):
        flow.run(pa.table(rows(values)))


def test_times_among_objects_keep_their_instants(flow):
    with pytest.raises(scd2c.DataError, match="sub_microseconds"):
        flow.run(objects(pd.Timestamp("2025-03-01 00:00:00.000000001")))
    moments = [datetime(2025, 3, 1, tzinfo=EAST), None, pd.Timestamp("2025-03-01", tz="UTC")]
    flow.run(objects(*moments))
    assert current(flow) == moments


@pytest.mark.parametrize("wrong", [None, ["a.csv"], {"id": [1]}, pl.Series([1])])
def test_other_inputs_are_refused(flow, wrong):
    with pytest.raises(TypeError, match="an input is a path"):
        flow.run(wrong)


def test_a_snapshot_takes_no_version_from_its_temporary_folder(tmp_path, monkeypatch):
    dated = tmp_path / "2024-05-06"
    dated.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(dated))
    flow = scd2c.Flow({"target": "t", "keys": ["id"], "source": {"snapshots": True}})
    frame = pa.table({"id": [1]})
    with pytest.raises(scd2c.Error, match="version"):
        flow.run(frame)
    assert flow.run(frame, at=date(2025, 3, 1))[0].version == "2025-03-01"
    assert not list(dated.glob("scd2c-*"))


def test_a_decimal_gains_no_zeros_in_a_column_of_text(make_flow):
    flow = make_flow("columns: {id: text, seq: int}\n")
    flow.run(pd.DataFrame({"id": [Decimal("7")], "seq": [1]}))
    assert flow.show()["id"].to_pylist() == ["7"]


def test_an_empty_frame_does_not_decide_a_type(flow):
    first = pd.DataFrame({"id": [1], "seq": [1], "v": [5]})
    flow.run(first, pd.DataFrame(columns=first.columns))
    assert flow.show()["v"].to_pylist() == [5]
