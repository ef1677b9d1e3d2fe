"""From match records to scores: combine each class, then finish."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import polars as pl

from highbeam.quality.result_checks import check_ranges
from highbeam.schemas import checks, run
from highbeam.schemas.benchmark import Scores
from highbeam.storage import files
from highbeam.transforms.parcels import Apply, Gather, Scatter
from highbeam.transforms.state import Evaluation, State


class _Combined(NamedTuple):
    class_name: str
    summary: Any
    read_back: checks.Finding


class CombineClasses(beam.PTransform):
    """Gives the state and the scores, which are None when there is nothing safe to score.

    A class travels as the names of its files, so no element grows with the data.
    """

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__("Combine classes")
        self._evaluation = evaluation

    def expand(self, state: Any) -> Any:
        combined = (
            state
            | Scatter("spread classes", _files_by_class)
            | Apply("combine", partial(_combine, self._evaluation))
        )
        gathered = (state, combined) | Gather("gather classes")
        return gathered | Apply("finish", partial(_finish, self._evaluation))


def _files_by_class(state: State) -> list[tuple[str, Mapping[str, int]]]:
    """Largest first, so that workers which take classes in turn get even shares."""
    classes = [] if state.blocked else state.records.items()
    return sorted(classes, key=lambda item: -sum(item[1].values()))


def _scan(evaluation: Evaluation, class_name: str, names: Iterable[str]) -> pl.LazyFrame:
    records = files.scan_parquet([evaluation.staging.staged(name) for name in names])
    return records.select(pl.lit(class_name).alias("class"), pl.all())


def _combine(evaluation: Evaluation, files_of_class: tuple[str, Mapping[str, int]]) -> _Combined:
    class_name, rows = files_of_class
    staging = evaluation.staging
    records = _scan(evaluation, class_name, rows)
    samples = files.scan_parquet([staging.staged(run.SAMPLES)]).collect()
    written, stored = sum(rows.values()), records.select(pl.len()).collect().item()
    return _Combined(
        class_name,
        evaluation.benchmark.combine(class_name, records, samples, evaluation.job.settings),
        checks.RECORDS_READ_BACK.found(
            [f"{class_name}: {written} written, {stored} stored"] if written != stored else [],
            examined=1,
        ),
    )


def _finish(
    evaluation: Evaluation, gathered: tuple[State, list[_Combined]]
) -> tuple[State, Scores | None]:
    state, combined = gathered
    if state.blocked or evaluation.checks_only:
        return state, None
    benchmark, job, staging = evaluation.benchmark, evaluation.job, evaluation.staging
    combined = sorted(combined, key=lambda each: each.class_name)
    summaries = {each.class_name: each.summary for each in combined}
    totals = state.totals(staging)
    scores = benchmark.finish(summaries, totals, job.settings)
    if benchmark.illustrate and summaries:
        records = pl.concat(_scan(evaluation, *each) for each in state.records.items())
        pictures = benchmark.illustrate(job, records, summaries, totals)
        scores = replace(scores, sections=[*scores.sections, *pictures])
    findings = [
        *state.findings,
        *scores.findings,
        *(each.read_back for each in combined),
        check_ranges(scores.metrics, benchmark.scale),
    ]
    return replace(state, findings=findings), scores
