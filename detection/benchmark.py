"""A `Benchmark` for boxes: its own reading and matching, and then the shared analysis."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from highbeam.comparison.truth_digest import TRUTH_DIGEST
from highbeam.detection import resampling, scoring
from highbeam.detection.class_records import Part
from highbeam.detection.diagnosis import DIAGNOSES, LABEL_COLUMNS, diagnose
from highbeam.detection.error_analysis import ClassAnalysis, analyse_class
from highbeam.detection.protocol import D, Detection
from highbeam.detection.report.birds_eye import worst_samples
from highbeam.detection.report.diagnosis import diagnosis_document, diagnosis_section
from highbeam.detection.report.slices import slices_section
from highbeam.detection.slice_table import ClassSlices, slice_class, slice_table
from highbeam.detection.slices import load_sliced
from highbeam.detection.tags import read_tags, tag_samples
from highbeam.detection.view import BOX, IS_LABEL
from highbeam.formats.splits import paths_with_split
from highbeam.formats.tables.writing import write_part
from highbeam.schemas.benchmark import Batch, Benchmark, Bootstrap, Job, Scores, Totals
from highbeam.schemas.bootstrap import Replicates
from highbeam.schemas.display import Section
from highbeam.schemas.slices import DIAGNOSIS, SLICES
from highbeam.storage import documents


@dataclass(frozen=True, kw_only=True)
class BoxBenchmark(Benchmark[D]):
    detection: type[Detection[D]]


class ClassResult(NamedTuple):
    figures: Replicates
    slices: ClassSlices
    analysis: ClassAnalysis
    summary: Any


def box_benchmark(
    detection: type[Detection[D]],
    *,
    sources: Callable[[Job[D]], Mapping[str, Sequence[str]]] = paths_with_split,
    read: Callable[[Job[D], Any], Batch],
    match: Callable[[Batch, D], pl.DataFrame],
    write_predictions: Callable[[str, int, Mapping[str, pl.DataFrame]], None] = write_part,
    **fields: Any,
) -> BoxBenchmark[D]:
    """The keywords are those of `Benchmark` up to `match`, and its `scale` and `truth_rows`."""
    return BoxBenchmark(
        detection=detection,
        sources=partial(_sources, sources),
        read=partial(_read, detection, read),
        match=lambda batch, settings: _diagnosed(
            detection(settings), batch, match(batch, settings)
        ),
        combine=lambda name, records, samples, of: _combine(detection(of), name, records, samples),
        finish=lambda results, totals, settings: _finish(detection(settings), results, totals),
        illustrate=partial(_illustrate, detection),
        bootstrap=Bootstrap(
            unit=detection.unit,
            unit_otherwise=detection.unit_otherwise,
            pool_unnamed=detection.pool_unnamed,
            if_unnamed=detection.if_unnamed,
            statistics=lambda records, totals, settings: resampling.statistics(
                detection(settings), records, totals.samples
            ),
            by_class=True,
            outcomes=lambda records, of: resampling.label_outcomes(detection(of), records),
            found=detection.found,
            class_metric=lambda settings: detection(settings).class_metric,
        ),
        metric_names=lambda settings: _metric_names(detection(settings)),
        slice_keys=lambda settings: _slice_keys(detection(settings)),
        sample_columns=lambda settings: _sample_columns(detection(settings)),
        write_predictions=write_predictions,
        **fields,
    )


def _sources(
    own: Callable[[Job[D]], Mapping[str, Sequence[str]]], job: Job[D]
) -> Mapping[str, Sequence[str]]:
    named = {name: getattr(job.settings, name) for name in sorted(job.settings.PATHS)}
    return {**{name: [path] for name, path in named.items() if path}, **own(job)}


def _read(
    detection: type[Detection[D]], own: Callable[[Job[D], Any], Batch], job: Job[D], shard: Any
) -> Batch:
    batch = own(job, shard)
    if not (path := job.settings.sample_tags):
        return batch
    samples, untagged = tag_samples(batch.samples, path, _reserved(detection(job.settings)))
    return replace(batch, samples=samples).noting(untagged)


def _diagnosed(detection: Detection[D], batch: Batch, records: pl.DataFrame) -> pl.DataFrame:
    """Adds the diagnosis, which needs the boxes of every class, and so is made shard by shard."""
    if "diagnosis" in records.columns:
        return records
    rows = detection.view(records.lazy().with_row_index("record"), batch.samples)
    rows = rows.select("record", "class", "sample", "kind", "score", "hit", *BOX)
    sides = pl.collect_all(
        [rows.filter(~IS_LABEL, hit=False), rows.filter(IS_LABEL).drop_nulls("hit")]
    )
    found = diagnose(sides[0], sides[1], detection.neighbours(*sides))
    places = np.concatenate([side["record"].to_numpy() for side in sides])
    source = pl.Series(dtype=pl.Int64).clear(records.height).scatter(places, np.arange(len(places)))
    return records.hstack(pl.concat(found, how="diagonal").select(pl.all().gather(source)))


def _combine(
    detection: Detection[D], name: str, records: pl.LazyFrame, samples: pl.DataFrame
) -> ClassResult:
    loaded = load_sliced(
        detection,
        records,
        samples,
        of_predictions=[pl.col("diagnosis").cast(DIAGNOSES)],
        of_hits=detection.compared_columns,
        of_labels=[*LABEL_COLUMNS, *detection.compared_columns],
    )
    least = detection.settings.operating_score
    return ClassResult(
        scoring.score_part(detection, name, Part(loaded)),
        slice_class(detection, name, loaded, samples),
        analyse_class(loaded, samples.height, least, detection.average_precision),
        detection.summarise(name, loaded),
    )


def _finish(detection: Detection[D], results: Mapping[str, ClassResult], totals: Totals) -> Scores:
    classes, unsupported = detection.classes(results), detection.unsupported(totals)
    present = {name: results[name] for name in classes if name in results}
    figures = {name: each.figures for name, each in present.items()}
    summaries = {
        name: present[name].summary
        if name in present
        else detection.summarise(name, scoring.no_records(detection))
        for name in classes
    }
    own = detection.report(scoring.run_metrics(detection, figures, unsupported), summaries, totals)
    slices = slice_table(detection, {name: of.slices for name, of in present.items()}, unsupported)
    analyses = {name: each.analysis for name, each in present.items()}
    least = detection.settings.operating_score
    return replace(
        own,
        sections=[
            diagnosis_section(analyses, least, detection.on, detection.near),
            slices_section(detection, slices, own.headline),
            *own.sections,
        ],
        files={
            **own.files,
            SLICES: slices,
            DIAGNOSIS: documents.encode(diagnosis_document(analyses)),
        },
    )


def _illustrate(
    detection: type[Detection[D]],
    job: Job[D],
    records: pl.LazyFrame,
    results: Mapping[str, ClassResult],
    totals: Totals,
) -> list[Section]:
    errors = np.sum([each.analysis.errors_by_sample for each in results.values()], axis=0)
    return [worst_samples(detection(job.settings), records, totals.samples, errors)]


def _metric_names(detection: Detection[D]) -> list[str]:
    """`*` stands for any class, where the data decides which there are."""
    nothing, classes = Part(scoring.no_records(detection)), detection.classes(["*"])
    figures = {name: scoring.score_part(detection, name, nothing) for name in classes}
    names = list(scoring.run_metrics(detection, figures))
    if any(each.labels_only for each in detection.slicings()):
        names += [detection.recall_metric, *(f"{detection.recall_metric}_{c}" for c in classes)]
    return names


def _slice_keys(detection: Detection[D]) -> list[str]:
    return [*detection.sample_columns, *(e.key for e in detection.slicings()), *_tags(detection)]


def _sample_columns(detection: Detection[D]) -> list[str]:
    return [*detection.sample_columns, *detection.internal_columns, *_tags(detection)]


def _tags(detection: Detection[D]) -> list[str]:
    path = detection.settings.sample_tags
    return read_tags(path, _reserved(detection)).columns if path else []


def _reserved(detection: Detection[D]) -> set[str]:
    """The names that a tag cannot have."""
    return {TRUTH_DIGEST, *detection.internal_columns, *(each.key for each in detection.slicings())}
