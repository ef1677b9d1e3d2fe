"""Shards of whole logs, and the boxes of one. A sample is a sweep, named `LOG/TIMESTAMP_NS`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from highbeam.plugin import (
    Batch,
    Column,
    Finding,
    InputError,
    Job,
    Pending,
    Plan,
    Round,
    after,
    check_boxes,
    index_table,
    plan_shards,
    read_small_table,
)
from highbeam.protocols.av2 import checks
from highbeam.protocols.av2.logs import Log, check_logs, find_logs
from highbeam.protocols.av2.region import TIMESTAMP, Surroundings
from highbeam.protocols.av2.rotations import QUATERNION, with_rotation
from highbeam.protocols.av2.settings import Av2Settings

_NAMES = {
    "x": "tx_m",
    "y": "ty_m",
    "z": "tz_m",
    "dx": "length_m",
    "dy": "width_m",
    "dz": "height_m",
}
_BOX = (
    TIMESTAMP,
    Column("class", pl.String, preferred="category"),
    *(Column(name, pl.Float64, preferred=official) for name, official in _NAMES.items()),
    *(Column(name, pl.Float64, unless="yaw") for name in QUATERNION),
    Column("yaw", pl.Float64, required=False),
)
_LABELS = (*_BOX, Column("points", pl.Int64, preferred="num_interior_pts"))
# The table is indexed by log, since no one column of it names the sweep.
_PREDICTIONS = (Column("sample", pl.String, preferred="log_id"), *_BOX, Column("score", pl.Float64))

_SWEEP = ("scene", "timestamp_ns")
_LOGS_A_TASK, _ROWS_A_SHARD = 20, 250_000


class Shard(NamedTuple):
    """`samples` has each sweep's `sample`, its log as `scene`, and `timestamp_ns`."""

    samples: pl.DataFrame
    logs: Mapping[str, Log]
    predictions: Any


class _Sweeps(NamedTuple):
    """What one side has, as `plan_shards` takes it. `samples` counts the `rows` of each sweep."""

    samples: pl.DataFrame
    findings: Sequence[Finding]

    def part(self, samples: Sequence[str]) -> None:
        """The shards are cut afterwards, by log."""


def plan(job: Job[Av2Settings]) -> Pending[Plan]:
    logs = find_logs(job.required_truth)
    if (whole := check_logs(job.required_truth, logs, job.settings.roi)).blocks:
        return Plan([], [whole])

    def list_sweeps(table: Any) -> Pending[Plan]:
        if table.blocked:
            return Plan([], [whole, *table.findings])
        tasks = [
            partial(_list_sweeps, _among(logs, some), table.part(some))
            for some in job.cut(sorted({*logs, *table.samples["sample"]}), _LOGS_A_TASK)
        ]
        return Round(tasks, partial(_cut_by_log, job, logs, table, whole))

    return after(
        index_table(job.predictions, _PREDICTIONS, job.scratch, any_order=True), list_sweeps
    )


def read(shard: Shard) -> Batch:
    """A prediction's `row` counts over its table, and a label's over its log's file."""
    labels, findings = [], []
    for name, log in shard.logs.items():
        labels.append(rows := _boxes(_read_labels(name, log, _LABELS), shard.samples))
        place = _place_in(log)
        findings += check_boxes(rows, place)
        findings.append(checks.NO_POINT_COUNT.test(rows, pl.col("points").is_null(), place))
    predictions = _boxes(shard.predictions.read().rename({"sample": "scene"}), shard.samples)
    findings += check_boxes(predictions, shard.predictions.place)
    none = predictions.clear().rename({"score": "points"}).cast({"points": pl.Int64})
    return Batch(
        shard.samples,
        pl.concat([none, *labels], how="diagonal", rechunk=True),
        predictions,
        findings,
        arrays=Surroundings(shard.logs),
    )


def _list_sweeps(logs: Mapping[str, Log], predictions: Any) -> tuple[_Sweeps, _Sweeps]:
    def sweeps(tables: Sequence[tuple[pl.DataFrame, pl.Expr]]) -> _Sweeps:
        untimed = pl.col("timestamp_ns").is_null()
        findings = [checks.NO_TIMESTAMP.test(rows, untimed, place) for rows, place in tables]
        counts = (rows.group_by(_SWEEP).agg(rows=pl.len()) for rows, _ in tables)
        return _Sweeps(pl.concat(counts).drop_nulls().sort(_SWEEP), findings)

    rows, place = predictions.read().rename({"sample": "scene"}), predictions.place
    labels = [(_read_labels(name, log, [TIMESTAMP]), _place_in(log)) for name, log in logs.items()]
    return sweeps(labels or [(rows.clear(), place)]), sweeps([(rows, place)])


def _cut_by_log(
    job: Job[Av2Settings],
    logs: Mapping[str, Log],
    table: Any,
    whole: Finding,
    listed: Sequence[tuple[_Sweeps, _Sweeps]],
) -> Plan:
    """Sweeps go by log and then by time, which is av2's order of equal scores."""
    name = pl.format("{}/{}", *_SWEEP)
    truth, predicted = (
        _Sweeps(
            pl.concat(each.samples for each in side).with_columns(sample=name, first_row=0),
            [finding for each in side for finding in each.findings],
        )
        for side in zip(*listed, strict=True)
    )
    chosen = plan_shards(job, truth, predicted)
    rounded = _check_rounding(truth.samples, predicted.samples, job.predictions)
    chosen = replace(chosen, findings=[whole, *table.findings, rounded, *chosen.findings])
    if not chosen.shards:
        return chosen
    samples = with_log_and_time(pl.concat(shard.samples for shard in chosen.shards))
    by_log = samples.sort(_SWEEP).partition_by("scene")
    rows = sum(int(side.samples["rows"].sum()) for side in (truth, predicted))
    shards = []
    for some in job.cut(by_log, _ROWS_A_SHARD * len(logs) / max(rows, 1)):
        names = [each["scene"][0] for each in some]
        shards.append(Shard(pl.concat(some), _among(logs, names), table.part(names)))
    return replace(chosen, shards=shards)


def _check_rounding(truth: pl.DataFrame, predicted: pl.DataFrame, source: str) -> Finding:
    time = pl.col("timestamp_ns")
    rounded = truth.select("scene", time.cast(pl.Float64).cast(pl.Int64, strict=False), true=time)
    sweeps = predicted.join(rounded.unique(_SWEEP), _SWEEP, "left", maintain_order="left")
    return checks.ROUNDED_TIMESTAMP.test(
        sweeps,
        pl.col("true").is_not_null() & ~pl.col("sample").is_in(set(truth["sample"])),
        pl.format("{}: {} is {} in the truth", pl.lit(source), "sample", "true"),
    )


def with_log_and_time(samples: pl.DataFrame) -> pl.DataFrame:
    """With `scene` and `timestamp_ns`, from each `sample`. A name of another form is refused."""
    parts = samples["sample"].str.extract_groups(r"^(?<scene>.+)/(?<timestamp_ns>-?\d+)$")
    named = samples.with_columns(
        parts.struct.unnest().cast({"timestamp_ns": pl.Int64}, strict=False)
    )
    for name in named.filter(pl.col("timestamp_ns").is_null())["sample"]:
        raise InputError(f"{name!r} is not the name of a sweep. Write LOG_ID/TIMESTAMP_NS.")
    return named


def _among(logs: Mapping[str, Log], names: Sequence[str]) -> dict[str, Log]:
    return {name: logs[name] for name in names if name in logs}


def _read_labels(name: str, log: Log, columns: Sequence[Column]) -> pl.DataFrame:
    row = pl.int_range(pl.len(), dtype=pl.Int64)
    return read_small_table(log.labels, columns).with_columns(scene=pl.lit(name), row=row)


def _place_in(log: Log) -> pl.Expr:
    return pl.format("{}, row {}", pl.lit(log.labels), pl.col("row") + 1)


def _boxes(rows: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    """Those of the scored sweeps. A row with no class and no centre only states its sweep."""
    is_box = (pl.col("class").fill_null("") != "") | pl.col("x").fill_nan(None).is_not_null()
    rows = rows.filter(is_box).join(
        samples.select("sample", *_SWEEP), _SWEEP, maintain_order="left"
    )
    return with_rotation(rows.drop(_SWEEP))
