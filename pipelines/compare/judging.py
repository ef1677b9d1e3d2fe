"""The gates applied to runs: refusing those that make no sense, and judging the others."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import polars as pl

from highbeam.comparison import changes
from highbeam.comparison.gates import OWED, gated_rows, idle_limit, judge_all, unknown, unknown_name
from highbeam.detection.sliceable import Sliceable
from highbeam.detection.view import MATCH_ERRORS
from highbeam.pipelines.compare import comparable
from highbeam.pipelines.compare.class_figures import (
    labels_by_class,
    of_lost_classes,
    of_unlabelled_classes,
)
from highbeam.pipelines.compare.edits import edited_columns
from highbeam.protocols.catalogue import benchmark_of
from highbeam.schemas import slices
from highbeam.schemas.benchmark import Benchmark
from highbeam.schemas.errors import InputError
from highbeam.schemas.gates import Gate, GateResult
from highbeam.storage.runs import Run


def check_gates(gates: Sequence[Gate], benchmark: Benchmark[Any], source: str) -> None:
    """Refuses a misspelt or idle gate before there is a run, as far as the names are known."""
    names = benchmark.names()
    for gate in gates:
        metrics = [gate.metric]
        if names.metrics is not None:
            known = _meeting(source, "metric", gate.metric, names.metrics)
            metrics = known if "*" in gate.metric else metrics
        if names.slices is not None and gate.slice is not None:
            key = gate.slice.partition("=")[0]
            key = key if key in names.slices else key.partition(" & ")[0]
            _meeting(source, "slice", key, names.slices)
        _require_fallible(gate, metrics, benchmark, source)


def check_gates_on(gates: Sequence[Gate], runs: Sequence[Run], source: str) -> None:
    """Refuses an idle gate, and one on a metric or a slice that none of the runs has."""
    figures = pl.concat(map(figures_of, runs))
    for gate in gates:
        if problem := unknown_name(gate, figures):
            raise InputError(f"{source}: {problem}")
        metrics = gated_rows(gate, figures)["metric"].unique(maintain_order=True)
        _require_fallible(gate, metrics, benchmark_of(runs[-1]), source)


def figures_of(run: Run) -> pl.DataFrame:
    """Every metric of a run, like `slices.parquet`. The whole run's have a null slice."""
    whole = pl.DataFrame(
        {"metric": list(run.metrics), "value": list(run.metrics.values())}, strict=False
    )
    tables = [slices.SCHEMA.to_frame(), whole.cast({"metric": pl.String, "value": pl.Float64})]
    if slices.SLICES in run.manifest.files:
        tables.append(run.read_table(slices.SLICES))
    return pl.concat(tables, how="diagonal_relaxed")


def changes_between(baseline: Run, candidate: Run) -> pl.DataFrame:
    """The changes of two comparable runs, without intervals."""
    before, after = benchmark_of(baseline), benchmark_of(candidate)
    table = changes.subtract(figures_of(baseline), figures_of(candidate), after.scale)
    if isinstance(after, Sliceable):
        redefined = after.settings.redefined(before.settings)
        table = changes.withhold(table, "the two runs define it differently", redefined)
        edited = after.settings.using(edited_columns(baseline, candidate, after))
        table = changes.withhold(table, "the two runs have other tags or label columns", edited)
    for mean, part in _left_out_of_means(baseline, candidate, after).items():
        rows = pl.col("slice").is_null() & (pl.col("metric") == mean)
        table = changes.withhold(table, f"the candidate leaves out {part}", rows)
    for setting, patterns in comparable.redefined_metrics(baseline, candidate).items():
        names = [n for n in table["metric"].unique() if any(_fits(n, each) for each in patterns)]
        reason = f"the setting {setting} gives it another meaning in each run"
        table = changes.withhold(table, reason, pl.col("metric").is_in(names))
    return table


def _left_out_of_means(baseline: Run, candidate: Run, benchmark: Benchmark[Any]) -> dict[str, str]:
    """The means `NAME` that would gain by a figure `NAME/PART` which only the baseline has.

    Among boxes and tracks, those are the user's own over the matches. Elsewhere they are any,
    once the candidate has only some of the baseline's classes.
    """
    before, after = baseline.metrics, candidate.metrics
    if isinstance(benchmark, Sliceable):
        own = benchmark.settings.metrics
        starts = tuple(f"{each.name}/" for each in own if each.columns & set(MATCH_ERRORS))
        known = (name for name in before if name.startswith(starts) and before[name] is not None)
        lost = [name for name in known if after.get(name) is None]
    elif set(candidate.manifest.record_files()) < set(baseline.manifest.record_files()):
        lost = sorted(before.keys() - after.keys())
    else:
        lost = []
    return {name.partition("/")[0]: name for name in reversed(lost)}


def as_evidence(table: pl.DataFrame, baseline: Run) -> pl.DataFrame:
    """The changes that a gate may rely on. Any model would beat a baseline with a mistake."""
    mistakes = named_mistakes(baseline)
    return changes.withhold(table, f"the baseline has {mistakes}") if mistakes else table


def judge_changes(
    gates: Sequence[Gate], table: pl.DataFrame, candidate: Run, *, has_baseline: bool = True
) -> list[GateResult]:
    """The gates' outcomes. All of them fail for a candidate with a recognised mistake."""
    if not gates:
        return []
    benchmark = benchmark_of(candidate)
    labels = labels_by_class(candidate, benchmark)
    unlabelled = of_unlabelled_classes(candidate, labels, benchmark)
    table = changes.withhold(table, "the truth has no label of its class", unlabelled).with_columns(
        pl.when(~unlabelled).then(pl.col("baseline", "candidate")),
        of_lost_classes(figures_of(candidate), labels, benchmark).alias(OWED),
    )
    results = judge_all(gates, table, has_baseline=has_baseline, scale=benchmark.scale)
    if mistakes := named_mistakes(candidate):
        return [replace(r, outcome="failed", reason=f"the run has {mistakes}") for r in results]
    for check in candidate.checks():
        if check.failed and check.name not in benchmark.settings.accept:
            patterns = benchmark.flattered_by.get(check.name, ())
            reason = (
                f"it may gain by what it leaves out: {check.statement}. "
                f"Evaluate with accept=[{check.name}] if that is meant"
            )
            results = [
                replace(r, outcome="failed", reason=reason)
                if not r.failed and any(_fits(r.metric or "", each) for each in patterns)
                else r
                for r in results
            ]
    return results


def judge_run(run: Run, gates: Sequence[Gate], *, uncompared: bool = False) -> list[GateResult]:
    """The gates' outcomes for a run that is the baseline, or that is `uncompared` with its own."""
    figures = figures_of(run)
    table = changes.subtract(figures.clear(), figures, benchmark_of(run).scale)
    return judge_changes(gates, table, run, has_baseline=uncompared)


def named_mistakes(run: Run) -> str | None:
    """The run's recognised mistakes and their remedy, in words that complete "the run has"."""
    if not (names := ", ".join(dict.fromkeys(each.name for each in run.mistakes()))):
        return None
    return f"a recognised mistake: mend the input, or evaluate with accept=[{names}] if it is meant"


def _require_fallible(
    gate: Gate, metrics: Iterable[str], benchmark: Benchmark[Any], source: str
) -> None:
    for metric in metrics:
        if problem := idle_limit(gate, metric, benchmark.scale(metric)):
            raise InputError(f"{source}: {problem}")


def _fits(text: str, pattern: str) -> bool:
    return fnmatchcase(text, pattern.replace("[", "[[]"))


def _meeting(source: str, kind: str, name: str, valid: Sequence[str]) -> list[str]:
    """The `valid` names that `name` may stand for. Either may hold `*`. Refuses one with none."""

    def may_meet(pattern: str) -> bool:
        """Where both are patterns, their starts must agree."""
        if "*" in name and "*" in pattern:
            shorter, longer = sorted((each.partition("*")[0] for each in (name, pattern)), key=len)
            return longer.startswith(shorter)
        return _fits(name, pattern) or _fits(pattern, name)

    if not (found := list(filter(may_meet, valid))):
        raise InputError(f"{source}: {unknown(kind, name, valid)}")
    return found
