"""Whether two runs measured the same thing: one benchmark, settings, samples and truth."""

import json
from collections.abc import Sequence
from typing import Any

import polars as pl
import polars.selectors as cs

from highbeam.comparison.truth_digest import TRUTH_DIGEST
from highbeam.pipelines.expectations import drift_between
from highbeam.protocols.catalogue import find_benchmark
from highbeam.schemas.benchmark import Benchmark, Bootstrap, Totals
from highbeam.schemas.errors import InputError
from highbeam.schemas.run import MATCHES
from highbeam.storage.runs import Run


def require_comparable(benchmark: Benchmark[Any], baseline: Run, candidate: Run) -> None:
    """Raises `InputError`, naming the first difference that would make a change meaningless."""
    for difference in (_benchmarks, _settings, _samples, _truth):
        if problem := difference(benchmark, baseline, candidate):
            drift = "".join(
                f"\nDrift: {each}." for each in drift_between(baseline, candidate) or ()
            )
            raise InputError(
                f"Cannot compare {baseline.path} with {candidate.path}: {problem}{drift}"
            )


def settings_of(benchmark: Benchmark[Any], run: Run) -> Any:
    return benchmark.settings.parse(run.manifest.settings, f"The settings of {run.path}")


def other_settings(benchmark: Benchmark[Any], baseline: Run, candidate: Run) -> dict[str, str]:
    """The settings that differ, each in words."""
    before, after = (
        settings_of(benchmark, run).model_dump(mode="json") for run in (baseline, candidate)
    )
    return {
        name: f"{name} is {json.dumps(before[name])} in the baseline "
        f"and {json.dumps(after[name])} in the candidate"
        for name in before
        if before[name] != after[name]
    }


def shared_totals(bootstrap: Bootstrap[Any], run: Run, others: Sequence[Run]) -> Totals:
    """A run's totals, with its samples followed by those that only other runs list.

    Units that a setting gives serve all runs, even if only one had it.
    """
    samples, unit = run.samples(), bootstrap.unit
    for listed in (other.samples() for other in others if other is not run):
        if bootstrap.unit_otherwise and unit in listed and unit not in samples:
            samples = samples.join(
                listed.select("sample", unit), "sample", "left", maintain_order="left"
            )
        extra = listed.join(samples, "sample", "anti", maintain_order="left").select("sample")
        samples = pl.concat([samples, extra], how="diagonal")
    return Totals(samples, run.manifest.counts, run.manifest.tallies, run.manifest.facts)


def has_records(run: Run) -> bool:
    return any(name.startswith(f"{MATCHES}/") for name in run.manifest.files)


def truth_unproven(baseline: Run, candidate: Run) -> bool:
    """Whether the truth's files differ, and a run is too old to hold digests of their content."""
    before, after = (run.manifest.inputs.get("truth") for run in (baseline, candidate))
    if before is None or after is None or before.digest == after.digest:
        return False
    expected = find_benchmark(candidate.manifest.benchmark).digests_truth
    return expected and not all(TRUTH_DIGEST in run.samples() for run in (baseline, candidate))


def _benchmarks(_: Benchmark[Any], baseline: Run, candidate: Run) -> str | None:
    before, after = baseline.manifest.benchmark, candidate.manifest.benchmark
    return None if before == after else f"their benchmarks differ: {before} and {after}."


def _settings(benchmark: Benchmark[Any], baseline: Run, candidate: Run) -> str | None:
    differing = other_settings(benchmark, baseline, candidate)
    harmless = benchmark.settings.NEUTRAL
    if not (baseline.manifest.partial or candidate.manifest.partial):
        harmless |= {"missing_samples"}  # Neither left a sample out.
    if found := [differing[name] for name in differing if name not in harmless]:
        return f"their settings differ: {'; '.join(found)}. Evaluate both with the same settings."
    return None


def _samples(benchmark: Benchmark[Any], baseline: Run, candidate: Run) -> str | None:
    before, after = (set(run.samples()["sample"]) for run in (baseline, candidate))
    sides = {"baseline": (before - after, candidate), "candidate": (after - before, baseline)}
    found = [
        f"{_count(only)} only in the {side}"
        for side, (only, other) in sides.items()
        if len(only) > benchmark.unnamed_samples(other.manifest.split, other.manifest.facts)
    ]
    if found:
        return f"their samples differ: {', and '.join(found)}. Evaluate both on the same split."
    return None


def _truth(benchmark: Benchmark[Any], baseline: Run, candidate: Run) -> str | None:
    if ("truth" in baseline.manifest.inputs) != ("truth" in candidate.manifest.inputs):
        return "only one was evaluated with --truth. Give it to both, or to neither."
    before, after = (_truth_digests(benchmark, run) for run in (baseline, candidate))
    if samples := {sample for sample, _ in before ^ after} | _other_digests(baseline, candidate):
        place = "" if samples == {""} else f" in {_count(samples)}"
        return f"their truth differs{place}. Evaluate both on the same labels."
    return None


def _other_digests(baseline: Run, candidate: Run) -> set[str]:
    before, after = baseline.samples(), candidate.samples()
    if TRUTH_DIGEST not in before or TRUTH_DIGEST not in after:
        return set()
    both = before.join(after.select("sample", other=TRUTH_DIGEST), "sample")
    return set(both.filter(pl.col(TRUTH_DIGEST) != pl.col("other"))["sample"])


def _truth_digests(benchmark: Benchmark[Any], run: Run) -> set[tuple[str, int]]:
    """A digest a sample, which follows the labels' content and not their order or their file."""
    if not has_records(run):
        return set()
    rows = benchmark.truth_rows(run.scan_matches()).drop("row", strict=False)
    rows = rows.with_columns((cs.categorical() | cs.enum()).cast(pl.String))
    sample = pl.col("sample") if "sample" in rows.collect_schema() else pl.lit("")
    hashes = rows.select(sample.alias("sample"), digest=pl.struct(pl.all()).hash())
    return set(hashes.group_by("sample").sum().collect().iter_rows())


def _count(samples: set[str]) -> str:
    examples = ", ".join(sorted(samples)[:3]) + (", ..." if len(samples) > 3 else "")
    return f"{len(samples):,} sample{'s' * (len(samples) > 1)} ({examples})"
