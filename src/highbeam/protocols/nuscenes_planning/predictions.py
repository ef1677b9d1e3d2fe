"""Predicted paths, from JSON or a flat table. They are small, and so are read whole."""

import json
import reprlib
from collections.abc import Collection, Iterator
from functools import partial
from typing import Annotated, Any, NamedTuple

import msgspec
import polars as pl

from highbeam import plugin
from highbeam.protocols.nuscenes_planning import checks
from highbeam.protocols.nuscenes_planning.settings import MAX_COORDINATE_M, STEPS

COLUMNS = (
    plugin.Column("sample", pl.String, aliases=["sample_token"], fallbacks=["token"]),
    plugin.Column("step", pl.Int64),
    plugin.Column("x", pl.Float64),
    plugin.Column("y", pl.Float64),
)
MAX_JSON_BYTES = 256 << 20

_SCHEMA = {column.name: column.dtype for column in COLUMNS}
_Path = Annotated[list[tuple[float, float]], msgspec.Meta(min_length=STEPS, max_length=STEPS)]


class Predictions(NamedTuple):
    """`rows` have the `COLUMNS`, and `findings` are about the whole file.

    For each check on the paths, `faults` has what it examined: the `sample`, and a line that
    describes its `fault`, or null. A sample without a fault has its six steps.
    """

    rows: pl.DataFrame
    findings: list[plugin.Finding]
    faults: dict[plugin.Check, pl.DataFrame]

    def samples(self) -> set[str]:
        return {sample for each in self.faults.values() for sample in each["sample"]}

    def check_paths(self, samples: Collection[str]) -> Iterator[plugin.Finding]:
        fault = pl.col("fault")
        for check, rows in self.faults.items():
            yield check.test(
                rows.filter(pl.col("sample").is_in(samples)), fault.is_not_null(), fault
            )


def read_predictions(path: str, scratch: str) -> plugin.Pending[Predictions]:
    if plugin.is_table(path):
        return plugin.after(plugin.index_table(path, COLUMNS, scratch), partial(_read_table, path))
    if path.lower().endswith((".pkl", ".pickle")):
        raise plugin.InputError(
            f"{path} is a pickle, which can run code and is never opened. Convert the results "
            "where they were made, with highbeam_bridge.planning."
        )
    return plugin.Round([partial(_read_json, path)], lambda results: results[0])


def _read_table(path: str, table: Any) -> Predictions:
    if table.blocked:
        return Predictions(pl.DataFrame(schema=_SCHEMA), list(table.findings), {})
    part = table.part(table.samples["sample"].to_list())
    rows = part.read()
    steps = rows.group_by("sample", maintain_order=True).agg(pl.col("step").sort())
    listed = pl.col("step").list.head(20).cast(pl.List(pl.String)).list.join(", ")
    wrong_steps = _faults(
        steps,
        pl.col("step") != list(range(1, STEPS + 1)),
        pl.format("{}: sample {} has the steps [{}]", pl.lit(path), "sample", listed),
    )
    faults = {checks.WRONG_STEPS: wrong_steps, checks.NOT_FINITE: _not_finite(rows, part.place)}
    return Predictions(rows.select(*_SCHEMA), list(table.findings), faults)


def _read_json(path: str) -> Predictions:
    rows, forms = list[tuple[str, int, float, float]](), list[tuple[str, str | None]]()
    for sample, value in _members(path):
        try:
            positions = msgspec.convert(value, _Path)
        except msgspec.ValidationError as error:
            shown = "an object" if isinstance(value, tuple) else reprlib.repr(value)
            problem = str(error).replace("`", "")
            forms.append((sample, f"{path}: {sample[:80]} is {shown}. {problem}"))
        else:
            forms.append((sample, None))
            rows += ((sample, step, x, y) for step, (x, y) in enumerate(positions, 1))
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    malformed = pl.DataFrame(forms, {"sample": pl.String, "fault": pl.String}, orient="row")
    counts = malformed.group_by("sample", maintain_order=True).len()
    place = pl.format("{}: sample {}", pl.lit(path), "sample")
    faults = {
        checks.MALFORMED_PATH: malformed,
        checks.REPEATED_SAMPLE: _faults(counts, pl.col("len") > 1, place),
        checks.NOT_FINITE: _not_finite(table, pl.format("{}, step {}", place, "step")),
    }
    return Predictions(table, [], faults)


def _members(path: str) -> tuple[tuple[str, Any], ...]:
    """The keys and values of the file's object, repeated keys included."""
    try:
        members = json.loads(plugin.read_text(path, MAX_JSON_BYTES), object_pairs_hook=tuple)
    except (json.JSONDecodeError, RecursionError) as error:
        raise plugin.InputError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(members, tuple):
        raise plugin.InputError(
            f"{path} must be an object that gives each sample token six [x, y]."
        )
    return members


def _faults(rows: pl.DataFrame, offends: pl.Expr, describe: pl.Expr) -> pl.DataFrame:
    return rows.select("sample", fault=pl.when(offends).then(describe))


def _not_finite(rows: pl.DataFrame, place: pl.Expr) -> pl.DataFrame:
    usable = pl.all_horizontal(pl.col("x", "y").abs() < MAX_COORDINATE_M).fill_null(False)
    x, y = (pl.col(name).cast(pl.String).fill_null("empty") for name in "xy")
    return _faults(rows, ~usable, pl.format("{}: x is {}, and y {}", place, x, y))
