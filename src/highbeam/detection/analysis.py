"""From the common view to a run's metrics, slices and diagnosis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from highbeam.detection import scoring
from highbeam.detection.class_records import Part
from highbeam.detection.completing import tag_names
from highbeam.detection.diagnosis import DIAGNOSES, LABEL_COLUMNS
from highbeam.detection.error_analysis import ClassAnalysis, analyse_class
from highbeam.detection.report.diagnosis import diagnosis_document, diagnosis_section
from highbeam.detection.report.operating_points import operating_table
from highbeam.detection.report.slices import slices_section
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.slice_table import ClassSlices, slice_class, slice_table
from highbeam.detection.slices import load_sliced
from highbeam.detection.tags import UNBINNED_TAG
from highbeam.schemas.benchmark import Names, Scores, Totals
from highbeam.schemas.bootstrap import Replicates
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError, suggest
from highbeam.schemas.slices import DIAGNOSIS, SLICES
from highbeam.storage import documents

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark


class ClassResult(NamedTuple):
    figures: Replicates
    slices: ClassSlices
    analysis: ClassAnalysis
    summary: Any


def analyse(
    benchmark: BoxBenchmark[Any], name: str, records: pl.LazyFrame, samples: pl.DataFrame
) -> ClassResult:
    sliced = apply_rules(benchmark, records, samples)
    loaded = load_sliced(
        benchmark,
        sliced,
        samples,
        of_predictions=[pl.col("diagnosis").cast(DIAGNOSES)],
        of_hits=benchmark.columns.compared,
        of_labels=[*LABEL_COLUMNS, *benchmark.columns.compared],
    )
    least = benchmark.settings.operating_score
    return ClassResult(
        scoring.score_part(benchmark, name, Part(loaded)),
        slice_class(benchmark, name, sliced, loaded),
        analyse_class(loaded, samples.height, least, benchmark.average_precision),
        benchmark.summarise(name, loaded),
    )


def conclude(
    benchmark: BoxBenchmark[Any], results: Mapping[str, ClassResult], totals: Totals
) -> Scores:
    classes, unsupported = benchmark.classes(results), benchmark.unsupported(totals)
    _require_scored(benchmark, classes)
    present = {name: results[name] for name in classes if name in results}
    figures = {name: each.figures for name, each in present.items()}
    summaries = {
        name: present[name].summary
        if name in present
        else benchmark.summarise(name, scoring.no_records(benchmark))
        for name in classes
    }
    own = benchmark.report(scoring.run_metrics(benchmark, figures, unsupported), summaries, totals)
    slices = slice_table(benchmark, {name: of.slices for name, of in present.items()}, unsupported)
    analyses = {name: each.analysis for name, each in present.items()}
    least = benchmark.settings.operating_score
    return replace(
        own,
        tables=[*own.tables, *operating_table(own.metrics, classes)],
        findings=[*own.findings, *_unbinned(benchmark, totals.samples)],
        sections=[
            diagnosis_section(analyses, least, benchmark.wording.on, benchmark.wording.near),
            slices_section(benchmark, slices, own.headline),
            *own.sections,
        ],
        files={
            **own.files,
            SLICES: slices,
            DIAGNOSIS: documents.encode(diagnosis_document(analyses)),
        },
    )


def _require_scored(benchmark: BoxBenchmark[Any], classes: Sequence[str]) -> None:
    for by_class in (each for each in benchmark.settings.at_score if isinstance(each, dict)):
        for name in by_class.keys() - set(classes):
            raise InputError(f"at_score lists the unknown class {name!r}. {suggest(name, classes)}")


def _unbinned(benchmark: BoxBenchmark[Any], samples: pl.DataFrame) -> list[Finding]:
    numeric = [name for name in tag_names(benchmark) if samples.schema.get(name) == pl.Float64]
    used = " ".join(f"{rule.key} {rule.where}" for rule in benchmark.settings.slices).lower()
    unused = (name for name in numeric if name not in used)
    return [UNBINNED_TAG.found(unused, examined=len(numeric))] if numeric else []


def analysis_names(benchmark: BoxBenchmark[Any]) -> Names:
    columns, tags = benchmark.columns, tag_names(benchmark)
    own = (key for rule in benchmark.settings.slices for key in (rule.key, *rule.by))
    built_in = (each.key for each in benchmark.slicings())
    return Names(
        _metric_names(benchmark),
        [*columns.of_samples, *built_in, *tags, *own],
        [*columns.of_samples, *columns.internal, *tags],
    )


def _metric_names(benchmark: BoxBenchmark[Any]) -> list[str]:
    """`*` stands for any class, where the data decides which there are."""
    nothing = Part(scoring.no_records(benchmark))
    listed = (
        name for each in benchmark.settings.at_score if isinstance(each, dict) for name in each
    )
    classes = benchmark.classes({"*", *listed})
    figures = {name: scoring.score_part(benchmark, name, nothing) for name in classes}
    names = list(scoring.run_metrics(benchmark, figures))
    if benchmark.settings.slices or any(each.labels_only for each in benchmark.slicings()):
        names += [
            benchmark.wording.recall_metric,
            *(f"{benchmark.wording.recall_metric}_{c}" for c in classes),
        ]
    return names
