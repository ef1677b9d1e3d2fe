"""What the analysis adds to a shard: the tags, the diagnosis and the truth's own columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from highbeam.comparison.truth_digest import TRUTH_DIGEST
from highbeam.detection.diagnosis import diagnose
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.tags import read_tags, tag_samples
from highbeam.detection.view import IS_LABEL, VIEWED_BOX
from highbeam.formats.tables import OWN
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark


def with_tags(
    benchmark: BoxBenchmark[Any], samples: pl.DataFrame
) -> tuple[pl.DataFrame, list[Finding]]:
    if not (path := benchmark.settings.sample_tags):
        return samples, []
    samples, untagged = tag_samples(
        samples, path, _reserved(benchmark), benchmark.columns.of_samples
    )
    return samples, [untagged]


def complete_records(
    benchmark: BoxBenchmark[Any], batch: Batch, records: pl.DataFrame
) -> pl.DataFrame:
    """With the diagnosis and the truth's own columns. One whose name is taken gets `truth_`."""
    records = with_diagnosis(benchmark, batch.samples, records)
    if own := [name for name in batch.labels.columns if name.startswith(OWN)]:
        view = benchmark.view(records.lazy(), batch.samples)
        taken = {*view.collect_schema(), *batch.samples.columns, "record"}
        columns = batch.labels.select("row", kind=pl.lit("label"))
        for name in own:
            free = name.removeprefix(OWN)
            while free in taken or free in columns:
                free = f"truth_{free}"
            columns = columns.with_columns(batch.labels[name].alias(free))
        records = records.join(columns, on=["kind", "row"], how="left", maintain_order="left")
    if benchmark.settings.slices:  # So that a wrong rule is refused at the first shard.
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


def tag_names(benchmark: BoxBenchmark[Any]) -> list[str]:
    path = benchmark.settings.sample_tags
    return read_tags(path, _reserved(benchmark)).columns if path else []


def _reserved(benchmark: BoxBenchmark[Any]) -> set[str]:
    """The names that a tag cannot have."""
    return {TRUTH_DIGEST, *benchmark.columns.internal, *(each.key for each in benchmark.slicings())}
