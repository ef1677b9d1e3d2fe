"""From match records to scores: combine each class, then finish."""

from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

import apache_beam as beam
import polars as pl

from highbeam.protocols.in_process import finish_run
from highbeam.schemas import checks
from highbeam.storage import files
from highbeam.transforms.elements import (
    ClassFiles,
    ClassSummary,
    MatchedRun,
    ScoredRun,
    add_seconds,
)
from highbeam.transforms.evaluation import Evaluation
from highbeam.transforms.steps import Outputs, Spread, Step


class CombineClasses(beam.PTransform):
    """From `MatchedRun` to `ScoredRun`.

    A curve needs all of a class's records in one ranking, so an accumulator would grow with the
    data. A class therefore travels as the names of its files, which one worker reads.
    """

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__("Combine classes")
        self._evaluation = evaluation

    def expand(self, matched: beam.PCollection) -> Any:
        classes: Outputs = matched | Spread("spread classes", files_by_class, ClassFiles)
        combined = classes.then(Step("combine", partial(_combine, self._evaluation), ClassSummary))
        summaries = beam.pvalue.AsList(combined.main)
        return combined._replace(main=matched).then(
            Step("finish", partial(_finish, self._evaluation), ScoredRun, combined=summaries)
        )


def files_by_class(matched: MatchedRun) -> list[ClassFiles]:
    """Largest first, so that workers which take classes in turn get even shares."""
    records = {} if matched.blocked else matched.totals.records
    classes = (ClassFiles(class_name, rows) for class_name, rows in records.items())
    return sorted(classes, key=lambda each: -sum(each.rows.values()))


def scan_class(class_name: str, paths: Iterable[str]) -> pl.LazyFrame:
    return files.scan_parquet(list(paths)).select(pl.lit(class_name).alias("class"), pl.all())


def _scan(evaluation: Evaluation, class_name: str, names: Iterable[str]) -> pl.LazyFrame:
    return scan_class(class_name, map(evaluation.staging.staged, names))


def _combine(evaluation: Evaluation, of_class: ClassFiles) -> Iterator[ClassSummary]:
    name, settings = of_class.class_name, evaluation.job.settings
    records = _scan(evaluation, name, of_class.rows)
    written, stored = sum(of_class.rows.values()), records.select(pl.len()).collect().item()
    differences = [f"{name}: {written} written, {stored} stored"] if written != stored else []
    yield ClassSummary(
        name,
        evaluation.benchmark.combine(name, records, evaluation.samples(), settings),
        checks.RECORDS_READ_BACK.found(differences, examined=1),
    )


def _finish(
    evaluation: Evaluation, matched: MatchedRun, combined: list[ClassSummary]
) -> Iterator[ScoredRun]:
    benchmark, job, written = evaluation.benchmark, evaluation.job, matched.totals.records
    if matched.blocked or evaluation.checks_only:
        yield ScoredRun(matched)
        return
    if len(combined) < len(written):  # A class met an unreadable input.
        return
    combined = sorted(combined, key=attrgetter("class_name"))
    summaries = {each.class_name: each.summary for each in combined}
    records = [_scan(evaluation, *each) for each in written.items()]
    scores = finish_run(benchmark, job, summaries, records, evaluation.totals(matched))
    findings = [
        *scores.findings,
        *(each.read_back for each in combined),
    ]
    seconds = add_seconds(*(each.seconds for each in combined))
    yield ScoredRun(matched, scores, findings, seconds=seconds)
