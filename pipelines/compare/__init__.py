"""Comparing two runs, and judging gates. It reads match records, and needs no engine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import polars as pl

from highbeam.comparison import changes
from highbeam.comparison.bootstrap import REPLICATES
from highbeam.comparison.gates import judge_all, unknown, unknown_name
from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.report.changed_labels import explore_labels
from highbeam.pipelines.compare import comparable
from highbeam.pipelines.compare.intervals import Paired, pair_runs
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
from highbeam.schemas import comparison, slices
from highbeam.schemas.benchmark import Benchmark
from highbeam.schemas.comparison import Change, Comparison
from highbeam.schemas.display import Explorer
from highbeam.schemas.errors import InputError
from highbeam.schemas.gates import Gate, GateResult
from highbeam.storage import files
from highbeam.storage.runs import Run, distinct_names
from highbeam.storage.staging import Staging


def check_gates(gates: Sequence[Gate], benchmark: Benchmark[Any], source: str) -> None:
    """Refuses a misspelt gate before there is a run, as far as the benchmark knows its names."""
    for gate in gates:
        names = benchmark.names()
        if names.metrics is not None:
            _require(source, "metric", gate.metric, list(names.metrics))
        if names.slices is not None and gate.slice is not None:
            key, keys = gate.slice.partition("=")[0], list(names.slices)
            _require(source, "slice", key if key in keys else key.partition(" & ")[0], keys)


def check_gates_on(gates: Sequence[Gate], runs: Sequence[Run], source: str) -> None:
    """Refuses a gate on a metric or a slice that none of the runs has."""
    values = pl.concat(map(_values, runs))
    for gate in gates:
        if problem := unknown_name(gate, values):
            raise InputError(f"{source}: {problem}")


def judge_run(run: Run, gates: Sequence[Gate]) -> list[GateResult]:
    """The gates' outcomes for a run that has no baseline."""
    values, scale = _values(run), benchmark_of(run).scale
    table = changes.without_intervals(changes.subtract(values.clear(), values, scale))
    return judge_all(gates, table, has_baseline=False)


def compare_runs(
    baseline: Run,
    candidate: Run,
    output: str,
    gates: Sequence[Gate] = (),
    *,
    replicates: int = REPLICATES,
    seed: int = 0,
) -> Comparison:
    """Compares two runs into the folder `output`, and replaces an earlier comparison there."""
    benchmark = benchmark_of(candidate)
    comparable.require_comparable(baseline, candidate)
    if Staging(output).finished:
        raise InputError(f"{output} holds a run. Give the comparison a folder of its own.")
    staging = Staging(output, comparison.MANIFEST)
    with staging.claim(overwrite=True):
        try:
            table = changes.subtract(_values(baseline), _values(candidate), benchmark.scale)
            paired = pair_runs(benchmark, baseline, candidate, table, replicates, seed)
            result = _conclude(benchmark, baseline, candidate, output, paired, gates)
            explorer = _explorer(benchmark, baseline, candidate, result.labels)
            names = distinct_names([baseline, candidate])
            page = render_comparison(benchmark, result, names, explorer)
            _publish(result, page, staging)
        finally:
            staging.discard()
    return result


def _conclude(
    benchmark: Benchmark[Any],
    baseline: Run,
    candidate: Run,
    output: str,
    paired: Paired,
    gates: Sequence[Gate],
) -> Comparison:
    whole = paired.changes.filter(pl.col("slice").is_null())
    headline = {
        label: Change.of(whole.row(by_predicate=pl.col("metric") == metric, named=True))
        for label, metric in candidate.manifest.headline.items()
    }
    results = judge_all(gates, paired.changes)
    drift = drift_between(baseline, candidate) or []
    result = Comparison(
        path=output,
        benchmark=benchmark.name,
        baseline=baseline.path,
        candidate=candidate.path,
        verdict=state_verdict(headline, paired.changes, results, drift),
        headline=headline,
        gates=results,
        warnings=[
            *(f"Drift: {each}." for each in drift),
            *_warnings(baseline, candidate),
        ],
        drift=drift,
        **paired._asdict(),
    )
    return replace(result, summary=format_comparison(result), tables=summary_tables(result))


def _explorer(
    benchmark: Benchmark[Any],
    baseline: Run,
    candidate: Run,
    labels: pl.DataFrame | None,
) -> Explorer | None:
    if not isinstance(benchmark, BoxBenchmark) or labels is None or labels.is_empty():
        return None
    runs = {"Baseline": baseline, "Candidate": candidate}
    return explore_labels(
        benchmark,
        labels,
        {name: (run.scan_matches(), run.samples()) for name, run in runs.items()},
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
    yield from caveats(after.departures, partial=before.partial or after.partial)
    for words in comparable.other_settings(baseline, candidate).values():
        yield f"The setting {words}."
    for role, run in {"candidate": candidate, "baseline": baseline}.items():
        for check in run.checks():
            if not check.passed:
                yield f"In the {role}, {check.failed:,} of {check.examined:,} {check.problem}."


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


def _values(run: Run) -> pl.DataFrame:
    """Every metric of a run, like `slices.parquet`. The whole run's have a null slice."""
    whole = pl.DataFrame(
        {"metric": list(run.metrics), "value": list(run.metrics.values())}, strict=False
    )
    tables = [slices.SCHEMA.to_frame(), whole.cast({"metric": pl.String, "value": pl.Float64})]
    if slices.SLICES in run.manifest.files:
        tables.append(run.read_table(slices.SLICES))
    return pl.concat(tables, how="diagonal_relaxed")


def _require(source: str, kind: str, name: str, valid: list[str]) -> None:
    def fits(text: str, pattern: str) -> bool:
        return fnmatchcase(text, pattern.replace("[", "[[]"))

    def may_meet(pattern: str) -> bool:
        """Where both are patterns, their starts must agree."""
        if "*" in name and "*" in pattern:
            shorter, longer = sorted((each.partition("*")[0] for each in (name, pattern)), key=len)
            return longer.startswith(shorter)
        return fits(name, pattern) or fits(pattern, name)

    if not any(map(may_meet, valid)):
        raise InputError(f"{source}: {unknown(kind, name, valid)}")
