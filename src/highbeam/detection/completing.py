"""What the analysis adds to a shard: the tags, the diagnosis and the user's own columns."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from highbeam.comparison.truth_digest import TRUTH_DIGEST
from highbeam.detection.checks import UNBINNED_TAG
from highbeam.detection.diagnosis import diagnose
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.sliceable import Sliceable
from highbeam.detection.tags import read_tags, tag_samples
from highbeam.detection.view import IS_LABEL, MATCH_ERRORS, OF_PREDICTIONS, VIEWED_BOX
from highbeam.formats.tables import OWN
from highbeam.formats.tables.kinds import AS_WRITTEN
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark


def with_tags(benchmark: Sliceable[Any], batch: Batch) -> Batch:
    """With the columns of `sample_tags` in its samples."""
    if not (path := benchmark.settings.sample_tags):
        return batch
    of_samples = benchmark.columns.of_samples
    samples, untagged = tag_samples(batch.samples, path, _reserved(benchmark), of_samples)
    return replace(batch, samples=samples).noting(untagged)


def with_own_columns(
    benchmark: Sliceable[Any], batch: Batch, records: pl.DataFrame
) -> pl.DataFrame:
    """With the user's further columns, by `kind` and `row`. It also refuses a wrong rule, so that
    a run stops at its first shard.

    The name of a prediction's column gets `prediction_`, and a label's `truth_` if it is taken.
    """
    for kind, boxes in {"label": batch.labels, "prediction": batch.predictions}.items():
        if not (own := [name for name in boxes.columns if name.startswith(OWN)]):
            continue
        view = benchmark.view(records.lazy(), batch.samples)
        taken = {*view.collect_schema(), *batch.samples.columns, *MATCH_ERRORS, "record"}
        names: dict[str, str] = {}
        for name in (each for each in own if not each.endswith(AS_WRITTEN)):
            free = name.removeprefix(OWN)
            while kind == "label" and (free in taken or free.startswith(OF_PREDICTIONS)):
                free = f"truth_{free}"
            taken.add(free := free if kind == "label" else OF_PREDICTIONS + free)
            names |= {name: free, name + AS_WRITTEN: free + AS_WRITTEN}
        columns = boxes.select("row", *own, kind=pl.lit(kind)).rename(names, strict=False)
        # One predicted frame may serve two samples, which then have the same rows.
        records = records.join(
            columns.unique("row"), ["kind", "row"], "left", maintain_order="left"
        )
    rules = (*benchmark.settings.slices, *benchmark.settings.metrics)
    used = {name for each in rules for name in each.columns}
    # The type of a tag follows from its values, of which one shard has only some.
    if used and used.isdisjoint(tags_among(benchmark, batch.samples)):
        apply_rules(benchmark, records.lazy(), batch.samples)
    return records


def with_diagnosis(
    benchmark: BoxBenchmark[Any], samples: pl.DataFrame, records: pl.DataFrame
) -> pl.DataFrame:
    """Adds the diagnosis, which needs the boxes of every class, and so is made shard by shard."""
    if "diagnosis" in records.columns:
        return records
    rows = benchmark.view(records.lazy().with_row_index("record"), samples)
    rows = rows.select("record", "class", "sample", "kind", "score", "hit", *VIEWED_BOX)
    sides = pl.collect_all(
        [rows.filter(~IS_LABEL, hit=False), rows.filter(IS_LABEL).drop_nulls("hit")]
    )
    found = diagnose(sides[0], sides[1], benchmark.neighbours(*sides))
    places = np.concatenate([side["record"].to_numpy() for side in sides])
    source = pl.Series(dtype=pl.Int64).clear(records.height).scatter(places, np.arange(len(places)))
    return records.hstack(pl.concat(found, how="diagonal").select(pl.all().gather(source)))


def tag_names(benchmark: Sliceable[Any]) -> list[str]:
    """The columns of `sample_tags`."""
    path = benchmark.settings.sample_tags
    return read_tags(path, _reserved(benchmark)).columns if path else []


def tags_among(benchmark: Sliceable[Any], samples: pl.DataFrame) -> list[str]:
    """The samples' columns that only `sample_tags` can have given."""
    known = {"sample", *benchmark.columns.of_samples, *_reserved(benchmark)}
    return [
        name for name in samples.columns if name not in known and benchmark.settings.sample_tags
    ]


def unbinned_tags(benchmark: Sliceable[Any], samples: pl.DataFrame) -> list[Finding]:
    """Warns of the tags that hold measurements, and that no setting uses."""
    numeric = [name for name in tags_among(benchmark, samples) if samples[name].dtype.is_float()]
    rules = (*benchmark.settings.slices, *benchmark.settings.metrics)
    unused = (name for name in numeric if not any(name in each.columns for each in rules))
    return [UNBINNED_TAG.found(unused, examined=len(numeric))] if numeric else []


def _reserved(benchmark: Sliceable[Any]) -> set[str]:
    """The names that a tag cannot have."""
    return {TRUTH_DIGEST, *benchmark.columns.internal, *(each.key for each in benchmark.slicings())}
