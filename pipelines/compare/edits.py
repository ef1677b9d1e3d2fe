"""The columns that describe two runs' samples or labels differently, although the boxes agree."""

from typing import Any

import polars as pl
import polars.selectors as cs

from highbeam.comparison.truth_digest import rounded
from highbeam.detection.sliceable import Sliceable
from highbeam.detection.tags import with_opposites
from highbeam.detection.view import IS_LABEL
from highbeam.pipelines.compare.comparable import has_records
from highbeam.storage.runs import Run

_KEY = " key"


def edited_columns(baseline: Run, candidate: Run, benchmark: Sliceable[Any]) -> set[str]:
    runs = baseline, candidate
    before, after = (with_opposites(run.samples()).lazy() for run in runs)
    samples = before.join(after, "sample", "semi"), after.join(before, "sample", "semi")
    edited = _differing(*(each.rename({"sample": _KEY}) for each in samples))
    old, new = (run.manifest.inputs.get("truth") for run in runs)
    if old and new and old.digest != new.digest and all(map(has_records, runs)):
        edited |= _differing(*map(_labels, runs))
    return edited.difference(benchmark.columns.outcomes)


def _labels(run: Run) -> pl.LazyFrame:
    """The columns that no prediction has a value in, beside a key made of the label's place."""
    records = _plain(run.scan_matches())
    blank = records.filter(~IS_LABEL).select(pl.all().is_null().all()).collect()
    key = pl.struct("class", "sample", cs.by_name("x", "y", require_all=False)).hash()
    own = [each.name for each in blank if each.item()]
    return records.filter(IS_LABEL).select(*own, key.alias(_KEY))


def _differing(before: pl.LazyFrame, after: pl.LazyFrame) -> set[str]:
    """The columns of both in which some key has another value, whatever the rows' order."""
    kinds = after.drop(_KEY).collect_schema()
    names = [name for name, kind in before.collect_schema().items() if kind == kinds.get(name)]
    sums = [pl.struct(_KEY, name).hash().sum().alias(name) for name in names]
    old, new = (each.select(sums).collect() for each in (before, after))
    return {name for name in names if old[name].item() != new[name].item()}


def _plain(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Without what depends on the form in which the truth was given."""
    text = (cs.categorical() | cs.enum()).cast(pl.String)
    return rows.with_columns(text, rounded(cs.float()))
