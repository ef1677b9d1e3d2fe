"""From match records to scores: combine each class, then finish.

A curve needs all of a class's records in one ranking, so an accumulator would grow with the data.
A class therefore travels as the names of its files, which one worker reads.
"""

from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import polars as pl

from highbeam.driver.evaluation import Evaluation, MatchedRun, ScoredRun
from highbeam.driver.stage import timed
from highbeam.schemas.checks import RECORDS_READ_BACK, Finding


class ClassFiles(NamedTuple):
    """A class, and the number of rows in each of its files of match records."""

    name: str
    rows: Mapping[str, int]


class CombinedClass(NamedTuple):
    name: str
    summary: Any
    read_back: Finding


def files_by_class(matched: MatchedRun) -> list[ClassFiles]:
    """Largest first, so that workers which take classes in turn get even shares."""
    if matched.blocked:
        return []
    classes = (ClassFiles(name, rows) for name, rows in matched.records.items())
    return sorted(classes, key=lambda each: -sum(each.rows.values()))


def combine(evaluation: Evaluation, of_class: ClassFiles) -> CombinedClass:
    name, records = of_class.name, evaluation.scan_class(*of_class)
    written, stored = sum(of_class.rows.values()), records.select(pl.len()).collect().item()
    differences = [f"{name}: {written} written, {stored} stored"] if written != stored else []
    summary = evaluation.benchmark.combine(name, records, evaluation.samples())
    return CombinedClass(name, summary, RECORDS_READ_BACK.found(differences, examined=1))


def finish(evaluation: Evaluation, matched: MatchedRun, classes: list[CombinedClass]) -> ScoredRun:
    if matched.blocked or evaluation.checks_only:
        return ScoredRun(matched, None, matched.findings)
    benchmark, totals = evaluation.benchmark, evaluation.totals(matched)
    classes = sorted(classes, key=attrgetter("name"))
    summaries = {each.name: each.summary for each in classes}
    with timed("finish"):
        scores = benchmark.finish(summaries, totals)
        if summaries and not evaluation.metrics_only:
            records = pl.concat(evaluation.scan_class(*each) for each in matched.records.items())
            pictures = benchmark.illustrate(evaluation.job, records, summaries, totals)
            scores = replace(scores, sections=[*scores.sections, *pictures])
    findings = [*matched.findings, *scores.findings, *(each.read_back for each in classes)]
    return ScoredRun(matched, scores, findings)
