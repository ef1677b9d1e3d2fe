"""Comparing two runs, and judging gates. It reads match records, and needs no engine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from highbeam.comparison.bootstrap import REPLICATES
from highbeam.pipelines.compare import comparable
from highbeam.pipelines.compare.intervals import Paired, pair_runs
from highbeam.pipelines.compare.judging import as_evidence, judge_changes
from highbeam.pipelines.expectations import drift_between
from highbeam.protocols.catalogue import benchmark_of
from highbeam.reports.comparison_page import render_comparison
from highbeam.reports.comparison_summary import (
    format_comparison,
    markdown_summary,
    state_verdict,
    summary_tables,
)
from highbeam.reports.gates import render_junit
from highbeam.reports.terminal import caveats
from highbeam.schemas import comparison
from highbeam.schemas.abilities import Resampling
from highbeam.schemas.benchmark import Benchmark
from highbeam.schemas.comparison import Change, Comparison
from highbeam.schemas.display import Chart, Explorer, Table
from highbeam.schemas.errors import InputError
from highbeam.schemas.gates import Gate, GateResult
from highbeam.storage import files
from highbeam.storage.runs import Run, distinct_names
from highbeam.storage.staging import Staging


def compare_runs(
    baseline: Run,
    candidate: Run,
    output: str,
    gates: Sequence[Gate] = (),
    *,
    replicates: int = REPLICATES,
    seed: int = 0,
    elsewhere: pl.DataFrame | None = None,
) -> Comparison:
    """Compares two runs into the folder `output`, and replaces an earlier comparison there.

    `elsewhere` has the changes of those figures whose gates are judged against another baseline.
    """
    benchmark = benchmark_of(candidate)
    comparable.require_comparable(baseline, candidate)
    if Staging(output).finished:
        raise InputError(f"{output} holds a run. Give the comparison a folder of its own.")
    staging = Staging(output, comparison.MANIFEST)
    with staging.claim(overwrite=True):
        try:
            paired = pair_runs(baseline, candidate, replicates, seed)
            evidence = as_evidence(paired.changes, baseline)
            if elsewhere is not None:
                own = evidence.join(elsewhere, ["slice", "metric"], "anti", nulls_equal=True)
                evidence = pl.concat([own, elsewhere], how="diagonal")
            results = judge_changes(gates, evidence, candidate)
            result = _conclude(baseline, candidate, output, paired, results)
            objects = _contrast(benchmark, baseline, candidate, result.labels)
            names = distinct_names([baseline, candidate])
            _publish(result, render_comparison(benchmark, result, names, objects), staging)
        finally:
            staging.discard()
    return result


def _conclude(
    baseline: Run, candidate: Run, output: str, paired: Paired, results: Sequence[GateResult]
) -> Comparison:
    whole = paired.changes.filter(pl.col("slice").is_null())
    headline = {
        label: Change.of(whole.row(by_predicate=pl.col("metric") == metric, named=True))
        for label, metric in candidate.manifest.headline.items()
    }
    drift = drift_between(baseline, candidate) or []
    result = Comparison(
        path=output,
        benchmark=candidate.manifest.benchmark,
        baseline=baseline.path,
        candidate=candidate.path,
        verdict=state_verdict(
            headline, paired.changes, results, drift, benchmark_of(candidate).wording
        ),
        headline=headline,
        gates=results,
        warnings=[
            *(f"Drift: {each}." for each in drift),
            *filter(None, [paired.advice]),
            *_warnings(baseline, candidate),
        ],
        resampling=paired.resampling,
        changes=paired.changes,
        labels=paired.labels,
        movers=paired.movers,
        drift=drift,
    )
    return replace(result, summary=format_comparison(result), tables=summary_tables(result))


def _contrast(
    benchmark: Benchmark[Any], baseline: Run, candidate: Run, labels: pl.DataFrame | None
) -> Sequence[Table | Chart | Explorer]:
    if labels is None or not isinstance(benchmark, Resampling):
        return ()
    runs = {"Baseline": baseline, "Candidate": candidate}
    return benchmark.contrast(
        labels, {name: (run.scan_matches(), run.samples()) for name, run in runs.items()}
    )


def _warnings(baseline: Run, candidate: Run) -> Iterator[str]:
    before, after = baseline.manifest, candidate.manifest
    if before.inputs["predictions"].digest == after.inputs["predictions"].digest:
        yield "Both runs scored the same predictions."
    if not (baseline.profiled and candidate.profiled):
        yield "A run is of a release that kept no profile, so drift was not looked for."
    if comparable.truth_unproven(baseline, candidate):
        yield (
            "The truth's files differ, and a run is too old to show that all of their content, "
            "such as ignored regions, is the same. Evaluate it again to be sure."
        )
    yield from caveats(after.unofficial_settings, partial=before.partial or after.partial)
    for words in comparable.other_settings(baseline, candidate).values():
        yield f"The setting {words}."
    for role, run in {"candidate": candidate, "baseline": baseline}.items():
        for check in run.checks():
            if not check.passed:
                yield f"In the {role}, {check.statement}."


def _publish(result: Comparison, report: bytes, staging: Staging) -> None:
    possible: dict[str, bytes | pl.DataFrame | None] = {
        comparison.CHANGES: result.changes,
        comparison.LABELS: result.labels,
        comparison.MOVERS: result.movers,
        comparison.REPORT: report,
        comparison.SUMMARY: markdown_summary(result).encode(),
        comparison.JUNIT: render_junit(result.benchmark, result.gates),
    }
    contents = {name: content for name, content in possible.items() if content is not None}
    for name, content in contents.items():
        files.write(staging.staged(name), content)
    staging.publish(
        comparison.Manifest(
            format_version=comparison.FORMAT_VERSION,
            run_id=staging.run_id,
            benchmark=result.benchmark,
            baseline=result.baseline,
            candidate=result.candidate,
            passed=result.passed,
            verdict=result.verdict,
            headline=dict(result.headline),
            gates=list(result.gates),
            warnings=list(result.warnings),
            resampling=result.resampling,
            files=list(contents),
            drift=list(result.drift),
        )
    )
