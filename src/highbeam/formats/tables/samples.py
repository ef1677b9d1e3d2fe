"""The columns that describe a sample, such as its scene, and on which its rows must agree."""

from collections.abc import Iterable, Sequence

import polars as pl
import polars.selectors as cs

from highbeam.formats.tables.checks import SEVERAL_SCENES, SEVERAL_VALUES
from highbeam.formats.tables.columns import Column
from highbeam.schemas.checks import Finding

_ROUNDING = 1e-6
"""How far two numbers may differ and be the same, since a user may compute them row by row."""

_FILE = "(file)"


def values_of_samples(rows: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    """The distinct rows of `sample` and the columns `of_sample` that hold any value."""
    names = [each.name for each in columns if each.of_sample and each.name in rows]
    if not (names := [name for name in names if rows[name].null_count() < rows.height]):
        return rows.select("sample").clear()
    changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    values = rows.select("sample", *names).filter(changes)
    return values.with_columns(cs.float().fill_nan(None), cs.string().replace("", None)).unique(
        maintain_order=True
    )


def describe_samples(
    samples: pl.DataFrame, values: Iterable[tuple[str, pl.DataFrame]]
) -> tuple[pl.DataFrame, list[Finding]]:
    """`samples` with their values, from the `values_of_samples` of each piece and its file."""
    parts = (part.with_columns(pl.lit(path).alias(_FILE)) for path, part in values)
    rows = pl.concat(parts, how="diagonal").drop_nulls("sample")
    names = [name for name in rows.columns if name not in ("sample", _FILE)]
    findings, by_sample = [], rows.group_by("sample", maintain_order=True)
    for name in names:
        if rows[name].is_null().all():
            continue
        ends = by_sample.agg(pl.last(_FILE), low=pl.min(name), high=pl.max(name))
        low, high = pl.col("low"), pl.col("high")
        differ = high - low > _ROUNDING if rows[name].dtype.is_float() else high != low
        wording = "is in {}, {}" if name == "scene" else f"has the {name} {{}}, and also {{}}"
        described = pl.format("{}: sample {} " + wording, _FILE, "sample", low, high)
        check = SEVERAL_SCENES if name == "scene" else SEVERAL_VALUES
        findings.append(check.test(ends, differ, described))
        known = ends.select("sample", low.alias(name))
        samples = samples.join(known, "sample", "left", maintain_order="left")
    return samples, findings
