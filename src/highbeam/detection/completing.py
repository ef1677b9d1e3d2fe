"""What the analysis adds to a run: the tags, the diagnosis and the user's own columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from highbeam.comparison.truth_digest import TRUTH_DIGEST
from highbeam.detection.checks import UNBINNED_TAG
from highbeam.detection.diagnosis import diagnose
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.sliceable import Sliceable
from highbeam.detection.tags import OPPOSITES, read_tags, tag_samples
from highbeam.detection.view import IS_LABEL, LABELLED, MATCH_ERRORS, OF_PREDICTIONS, VIEWED_BOX
from highbeam.formats.tables import OWN
from highbeam.formats.tables.kinds import AS_WRITTEN
from highbeam.schemas.benchmark import Batch, Names
from highbeam.schemas.checks import Finding

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark


def with_tags(benchmark: Sliceable[Any], batch: Batch) -> Batch:
    """Adds the columns of `sample_tags` to the batch's samples."""
    if not (path := benchmark.settings.sample_tags):
        return batch
    of_samples = benchmark.columns.of_samples
    samples, untagged = tag_samples(batch.samples, path, _reserved(benchmark), of_samples)
    return replace(batch, samples=samples).noting(untagged)


def with_own_columns(
    benchmark: Sliceable[Any], batch: Batch, records: pl.DataFrame
) -> pl.DataFrame:
    """Joins the further columns of the user's tables to the records, by `kind` and `row`.

    It also refuses a wrong rule, so that a run stops at its first shard.
    """
    for kind, boxes in {"label": batch.labels, "prediction": batch.predictions}.items():
        if not (own := [name for name in boxes.columns if name.startswith(OWN)]):
            continue
        view = benchmark.view(records.lazy(), batch.samples)
        taken = {*view.collect_schema(), *batch.samples.columns, *MATCH_ERRORS, "record"}
        names = _stored_names(own, kind, taken)
        columns = boxes.select("row", *own, kind=pl.lit(kind)).rename(names, strict=False)
        # One predicted frame may serve two samples, which then have the same rows.
        records = records.join(
            columns.unique("row"), ["kind", "row"], "left", maintain_order="left"
        )
    used = benchmark.settings.used_columns
    # The type of a tag follows from its values, of which one shard has only some.
    if used and used.isdisjoint(tags_among(benchmark, batch.samples)):
        apply_rules(benchmark, records.lazy(), batch.samples)
    return records


def _stored_names(own: Sequence[str], kind: str, taken: set[str]) -> dict[str, str]:
    """A prediction's column gets the prefix `prediction_`, and a label's `truth_` if it must."""
    names: dict[str, str] = {}
    for name in own:
        if name.endswith(AS_WRITTEN):
            continue
        stored = name.removeprefix(OWN)
        if kind == "prediction":
            stored = OF_PREDICTIONS + stored
        else:
            while stored in taken or stored in names.values() or stored.startswith(OF_PREDICTIONS):
                stored = f"truth_{stored}"
        names |= {name: stored, name + AS_WRITTEN: stored + AS_WRITTEN}
    return names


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


def run_names(benchmark: Sliceable[Any], built_in: Sequence[str], classes: Sequence[str]) -> Names:
    """`Benchmark.names`: the `built_in` metrics, and what the user's tags and rules add."""
    settings, columns = benchmark.settings, benchmark.columns
    path = settings.sample_tags
    tags = read_tags(path, _reserved(benchmark)).columns if path else []
    of_samples = [*columns.of_samples, *tags]
    return Names(
        metrics=[*built_in, *(name for each in settings.metrics for name in each.names(classes))],
        slices=[
            *of_samples,
            *(OPPOSITES[name] for name in of_samples if name in OPPOSITES),
            *(each.key for each in benchmark.slicings()),
            *(key for rule in settings.slices for key in (rule.key, *rule.by)),
        ],
        sample_columns=[*of_samples, *columns.internal],
    )


def tags_among(benchmark: Sliceable[Any], samples: pl.DataFrame) -> list[str]:
    """The samples' columns that only `sample_tags` can have given."""
    if not benchmark.settings.sample_tags:
        return []
    known = {"sample", *benchmark.columns.of_samples, *_reserved(benchmark)}
    return [name for name in samples.columns if name not in known]


def unbinned_tags(benchmark: Sliceable[Any], samples: pl.DataFrame) -> list[Finding]:
    """Warns of the tags that hold measurements, and that no setting uses."""
    numeric = [name for name in tags_among(benchmark, samples) if samples[name].dtype.is_float()]
    used = benchmark.settings.used_columns
    unused = (name for name in numeric if name not in used)
    return [UNBINNED_TAG.found(unused, examined=len(numeric))] if numeric else []


def _reserved(benchmark: Sliceable[Any]) -> set[str]:
    """The names that a tag cannot have."""
    built_in = (each.key for each in benchmark.slicings())
    return {TRUTH_DIGEST, LABELLED, *benchmark.columns.internal, *built_in}
