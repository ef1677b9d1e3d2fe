"""From the common view to a run's metrics, slices and diagnosis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from highbeam.detection import own_values, scoring
from highbeam.detection.class_records import Part, listed_in_truth
from highbeam.detection.completing import run_names, unbinned_tags
from highbeam.detection.diagnosis import DIAGNOSES, LABEL_COLUMNS
from highbeam.detection.error_analysis import ClassAnalysis, analyse_class
from highbeam.detection.idle_metrics import Held, check_idle, held_by
from highbeam.detection.own_metrics import require_free_names
from highbeam.detection.own_values import Taken, value_taker
from highbeam.detection.report.diagnosis import diagnosis_document, diagnosis_section
from highbeam.detection.report.operating_points import operating_table
from highbeam.detection.report.own_metrics import own_table
from highbeam.detection.report.slices import slices_section
from highbeam.detection.scoring import LABELS, PREDICTIONS
from highbeam.detection.settings import folded
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.slice_scores import one_sided_names
from highbeam.detection.slice_table import ClassSlice, slice_class, slice_table
from highbeam.detection.slices import load_sliced
from highbeam.schemas.benchmark import Names, Scores, Totals
from highbeam.schemas.bootstrap import Replicates
from highbeam.schemas.errors import InputError, suggest
from highbeam.schemas.slices import DIAGNOSIS, SLICES
from highbeam.storage import documents

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark


class ClassResult(NamedTuple):
    """What `analyse` keeps of one class. `summary` is the benchmark's own, from `summarise`."""

    figures: Replicates
    taken: Taken | None
    slices: Mapping[str, ClassSlice]
    analysis: ClassAnalysis
    summary: Any
    held: Held


def analyse(
    benchmark: BoxBenchmark[Any], name: str, records: pl.LazyFrame, samples: pl.DataFrame
) -> ClassResult:
    """`Benchmark.combine`."""
    sliced = apply_rules(benchmark, records, samples)
    loaded = load_sliced(
        benchmark,
        sliced,
        samples,
        of_predictions=[pl.col("diagnosis").cast(DIAGNOSES)],
        of_hits=benchmark.columns.compared,
        of_labels=[*LABEL_COLUMNS, *benchmark.columns.compared],
    )
    settings = benchmark.settings
    return ClassResult(
        figures=scoring.score_part(benchmark, name, Part(loaded)),
        taken=value_taker(settings.metrics, loaded)(Part(loaded), None)
        if settings.metrics
        else None,
        slices=slice_class(benchmark, name, sliced, loaded),
        analysis=analyse_class(loaded, settings.operating_score, benchmark.average_precision),
        summary=benchmark.summarise(name, loaded),
        held=held_by(settings.metrics, sliced.rows),
    )


def conclude(
    benchmark: BoxBenchmark[Any], results: Mapping[str, ClassResult], totals: Totals
) -> Scores:
    """`Benchmark.finish`: the benchmark's own report, with the analysis added to it."""
    classes, unsupported = benchmark.classes(results), benchmark.unsupported(totals)
    _require_scored(benchmark, classes)
    require_own_names(benchmark, classes)
    present = {name: results[name] for name in classes if name in results}
    figures = {name: each.figures for name, each in present.items()}
    summaries = {
        name: present[name].summary
        if name in present
        else benchmark.summarise(name, scoring.no_records(benchmark))
        for name in classes
    }
    metrics = scoring.run_metrics(benchmark, figures, unsupported)
    report = benchmark.report(metrics, summaries, totals)
    taken = {name: each.taken for name, each in present.items() if each.taken}
    added = own_values.run_metrics(benchmark, taken, totals.samples)
    sliced = {name: each.slices for name, each in present.items()}
    slices = slice_table(benchmark, sliced, listed_in_truth(totals.samples), unsupported)
    analyses = {name: each.analysis for name, each in present.items()}
    least = benchmark.settings.operating_score
    return replace(
        report,
        metrics={**report.metrics, **added},
        tables=[
            *report.tables,
            *operating_table(report.metrics, classes, benchmark.wording.on),
            *own_table(benchmark.settings.metrics, added, classes),
        ],
        findings=[
            *report.findings,
            *unbinned_tags(benchmark, totals.samples),
            *check_idle(benchmark.settings.metrics, (each.held for each in results.values())),
        ],
        sections=[
            diagnosis_section(analyses, least, benchmark.wording.on, benchmark.wording.near),
            slices_section(benchmark, slices, report.headline),
            *report.sections,
        ],
        files={
            **report.files,
            SLICES: slices,
            DIAGNOSIS: documents.encode(diagnosis_document(analyses)),
        },
    )


def _require_scored(benchmark: BoxBenchmark[Any], classes: Sequence[str]) -> None:
    for name in _listed_classes(benchmark):
        if folded(name) not in map(folded, classes):
            raise InputError(f"at_score lists the unknown class {name!r}. {suggest(name, classes)}")


def require_own_names(benchmark: BoxBenchmark[Any], classes: Sequence[str] = ()) -> None:
    """Refuses a metric of one's own that has the name of a built-in one, as far as the `classes`
    are known."""
    if metrics := benchmark.settings.metrics:
        classes = classes or _possible_classes(benchmark)
        others = [LABELS, PREDICTIONS, *one_sided_names(benchmark, [None, *classes])]
        require_free_names(metrics, [*_run_metric_names(benchmark, classes), *others])


def analysis_names(benchmark: BoxBenchmark[Any]) -> Names:
    """`Benchmark.names`."""
    require_own_names(benchmark)
    classes = _possible_classes(benchmark)
    metrics = _run_metric_names(benchmark, classes)
    if benchmark.settings.slices or any(each.side for each in benchmark.slicings()):
        metrics += one_sided_names(benchmark, [None, *classes])
    return run_names(benchmark, metrics, classes)


def _listed_classes(benchmark: BoxBenchmark[Any]) -> list[str]:
    """The classes that `at_score` gives scores of their own."""
    return [name for each in benchmark.settings.at_score if isinstance(each, dict) for name in each]


def _possible_classes(benchmark: BoxBenchmark[Any]) -> Sequence[str]:
    """`*` stands for any class, where the data decides which there are."""
    return benchmark.classes({"*", *_listed_classes(benchmark)})


def _run_metric_names(benchmark: BoxBenchmark[Any], classes: Sequence[str]) -> list[str]:
    nothing = Part(scoring.no_records(benchmark))
    figures = {n: scoring.score_part(benchmark, n, nothing) for n in classes}
    return list(scoring.run_metrics(benchmark, figures))
