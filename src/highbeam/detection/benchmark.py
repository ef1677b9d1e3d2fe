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
from highbeam.detection.operating_points import operating_scale
from highbeam.detection.protocol import D, Detection
from highbeam.detection.report.birds_eye import worst_samples
from highbeam.detection.report.diagnosis import diagnosis_document, diagnosis_section
from highbeam.detection.report.operating_points import operating_table
from highbeam.detection.report.slices import slices_section
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.slice_table import ClassSlices, slice_class, slice_table
from highbeam.detection.slices import load_sliced
from highbeam.detection.tags import UNBINNED_TAG, read_tags, tag_samples
from highbeam.detection.view import BOX, IS_LABEL
from highbeam.formats.splits import paths_with_split
from highbeam.formats.tables import OWN
from highbeam.formats.tables.writing import write_part
from highbeam.schemas.benchmark import Batch, Benchmark, Bootstrap, Job, Scale, Scores, Totals
from highbeam.schemas.bootstrap import Replicates
from highbeam.schemas.checks import Finding
from highbeam.schemas.display import Section
from highbeam.schemas.errors import InputError, suggest
from highbeam.schemas.slices import DIAGNOSIS, SLICES
from highbeam.storage import documents


@dataclass(frozen=True, kw_only=True)
class BoxBenchmark(Benchmark[D]):
    detection: type[Detection[D]]

    def reanalysable(
        self, records: pl.DataFrame, samples: pl.DataFrame, settings: D
    ) -> pl.DataFrame:
        """A shard's stored records, with the diagnosis that the first release may not have made."""
        return _diagnosed(self.detection(settings), samples, records)

    def tagged(self, samples: pl.DataFrame, settings: D) -> tuple[pl.DataFrame, list[Finding]]:
        return _tagged(self.detection(settings), samples)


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
    scale: Callable[[str], Scale],
    write_predictions: Callable[[str, int, Mapping[str, pl.DataFrame]], None] = write_part,
    **fields: Any,
) -> BoxBenchmark[D]:
    """The keywords are those of `Benchmark` up to `match`, and its `scale` and `truth_rows`."""
    return BoxBenchmark(
        detection=detection,
        sources=partial(_sources, sources),
        read=partial(_read, detection, read),
        match=lambda batch, settings: _completed(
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
        scale=lambda metric: operating_scale(metric) or scale(metric),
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
    samples, findings = _tagged(detection(job.settings), batch.samples)
    return replace(batch, samples=samples).noting(*findings)


def _tagged(detection: Detection[D], samples: pl.DataFrame) -> tuple[pl.DataFrame, list[Finding]]:
    if not (path := detection.settings.sample_tags):
        return samples, []
    samples, untagged = tag_samples(samples, path, _reserved(detection), detection.sample_columns)
    return samples, [untagged]


def _completed(detection: Detection[D], batch: Batch, records: pl.DataFrame) -> pl.DataFrame:
    """With the diagnosis and the truth's own columns. One whose name is taken gets `truth_`."""
    records = _diagnosed(detection, batch.samples, records)
    if own := [name for name in batch.labels.columns if name.startswith(OWN)]:
        view = detection.view(records.lazy(), batch.samples)
        taken = {*view.collect_schema(), *batch.samples.columns, "record"}
        columns = batch.labels.select("row", kind=pl.lit("label"))
        for name in own:
            free = name.removeprefix(OWN)
            while free in taken or free in columns:
                free = f"truth_{free}"
            columns = columns.with_columns(batch.labels[name].alias(free))
        records = records.join(columns, on=["kind", "row"], how="left", maintain_order="left")
    if detection.settings.slices:  # So that a wrong rule is refused at the first shard.
        apply_rules(detection, records.lazy(), batch.samples)
    return records


def _diagnosed(
    detection: Detection[D], samples: pl.DataFrame, records: pl.DataFrame
) -> pl.DataFrame:
    """Adds the diagnosis, which needs the boxes of every class, and so is made shard by shard."""
    if "diagnosis" in records.columns:
        return records
    rows = detection.view(records.lazy().with_row_index("record"), samples)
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
    sliced = apply_rules(detection, records, samples)
    loaded = load_sliced(
        detection,
        sliced,
        samples,
        of_predictions=[pl.col("diagnosis").cast(DIAGNOSES)],
        of_hits=detection.compared_columns,
        of_labels=[*LABEL_COLUMNS, *detection.compared_columns],
    )
    least = detection.settings.operating_score
    return ClassResult(
        scoring.score_part(detection, name, Part(loaded)),
        slice_class(detection, name, sliced, loaded),
        analyse_class(loaded, samples.height, least, detection.average_precision),
        detection.summarise(name, loaded),
    )


def _finish(detection: Detection[D], results: Mapping[str, ClassResult], totals: Totals) -> Scores:
    classes, unsupported = detection.classes(results), detection.unsupported(totals)
    _require_scored(detection, classes)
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
        tables=[*own.tables, *operating_table(own.metrics, classes)],
        findings=[*own.findings, *_unbinned(detection, totals.samples)],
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


def _require_scored(detection: Detection[D], classes: Sequence[str]) -> None:
    for by_class in (each for each in detection.settings.at_score if isinstance(each, dict)):
        for name in by_class.keys() - set(classes):
            raise InputError(f"at_score lists the unknown class {name!r}. {suggest(name, classes)}")


def _unbinned(detection: Detection[D], samples: pl.DataFrame) -> list[Finding]:
    numeric = [name for name in _tags(detection) if samples.schema.get(name) == pl.Float64]
    used = " ".join(f"{rule.key} {rule.where}" for rule in detection.settings.slices).lower()
    unused = (name for name in numeric if name not in used)
    return [UNBINNED_TAG.found(unused, examined=len(numeric))] if numeric else []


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
    nothing = Part(scoring.no_records(detection))
    listed = (
        name for each in detection.settings.at_score if isinstance(each, dict) for name in each
    )
    classes = detection.classes({"*", *listed})
    figures = {name: scoring.score_part(detection, name, nothing) for name in classes}
    names = list(scoring.run_metrics(detection, figures))
    if detection.settings.slices or any(each.labels_only for each in detection.slicings()):
        names += [detection.recall_metric, *(f"{detection.recall_metric}_{c}" for c in classes)]
    return names


def _slice_keys(detection: Detection[D]) -> list[str]:
    own = (key for rule in detection.settings.slices for key in (rule.key, *rule.by))
    built_in = (each.key for each in detection.slicings())
    return [*detection.sample_columns, *built_in, *_tags(detection), *own]


def _sample_columns(detection: Detection[D]) -> list[str]:
    return [*detection.sample_columns, *detection.internal_columns, *_tags(detection)]


def _tags(detection: Detection[D]) -> list[str]:
    path = detection.settings.sample_tags
    return read_tags(path, _reserved(detection)).columns if path else []


def _reserved(detection: Detection[D]) -> set[str]:
    """The names that a tag cannot have."""
    return {TRUTH_DIGEST, *detection.internal_columns, *(each.key for each in detection.slicings())}
