"""Whether two runs measured the same thing: one benchmark, settings, samples and truth."""

import json
from collections.abc import Mapping, Sequence

import polars as pl
import polars.selectors as cs

from highbeam.comparison.truth_digest import TRUTH_DIGEST
from highbeam.pipelines.expectations import drift_between
from highbeam.protocols.catalogue import benchmark_of
from highbeam.schemas.benchmark import Totals
from highbeam.schemas.display import counted
from highbeam.schemas.errors import InputError
from highbeam.schemas.run import MATCHES
from highbeam.storage.runs import Run

SAMPLE_POLICIES = frozenset({"missing_samples", "unlabelled_samples"})
"""The settings for samples that only one input has. All values but `skip` give the same figures,
since they differ only in when the run is blocked."""


def require_comparable(baseline: Run, candidate: Run) -> None:
    """Raises `InputError`, naming the first difference that would make a change meaningless."""
    for difference in (_benchmarks, _settings, _samples, _truth):
        if problem := difference(baseline, candidate):
            drift = "".join(
                f"\nDrift: {each}." for each in drift_between(baseline, candidate) or ()
            )
            raise InputError(
                f"Cannot compare {baseline.path} with {candidate.path}: {problem}{drift}"
            )


def other_settings(baseline: Run, candidate: Run) -> dict[str, str]:
    """The settings that differ, each in words. One that names a file counts by its content."""
    before, after = (
        benchmark_of(run).settings.model_dump(mode="json") for run in (baseline, candidate)
    )
    paths, differing = benchmark_of(candidate).Settings.PATHS, {}
    for name in before:
        old, new = (run.manifest.inputs.get(name) for run in (baseline, candidate))
        if name in paths and before[name] and after[name] and old and new:
            if old.digest != new.digest:
                differing[name] = f"{name} has other content in the candidate than in the baseline"
        elif before[name] != after[name]:
            differing[name] = (
                f"{name} is {json.dumps(before[name])} in the baseline "
                f"and {json.dumps(after[name])} in the candidate"
            )
    return differing


def redefined_metrics(baseline: Run, candidate: Run) -> Mapping[str, Sequence[str]]:
    """For each differing setting that concerns some metrics alone, the patterns of their names."""
    redefines = benchmark_of(candidate).settings.REDEFINES
    return {n: redefines[n] for n in other_settings(baseline, candidate) if n in redefines}


def with_labels(run: Run, samples: set[str]) -> set[str]:
    """Those of the `samples` that hold labels, or all of them where the records do not tell."""
    labelled = {sample for sample, _ in _truth_digests(run)}
    return samples if "" in labelled else samples & labelled


def shared_totals(unit: str, run: Run, others: Sequence[Run]) -> Totals:
    """A run's totals, with its samples followed by those that only other runs list.

    Units that a setting gives serve all runs, even if only one had it.
    """
    samples = run.samples()
    for listed in (other.samples() for other in others if other is not run):
        if unit in listed and unit not in samples:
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
    digested = [TRUTH_DIGEST in run.samples() for run in (baseline, candidate)]
    if any(digested):
        return not all(digested)
    # A benchmark whose later runs have no such digest needs none.
    return not (baseline.manifest.digests or candidate.manifest.digests)


def _benchmarks(baseline: Run, candidate: Run) -> str | None:
    before, after = baseline.manifest.benchmark, candidate.manifest.benchmark
    if before != after:
        return f"their benchmarks differ: {before} and {after}."
    old, new = baseline.manifest.package, candidate.manifest.package
    if old and new and old != new:
        return f"they were scored by {old} and by {new}. Evaluate both with one version."
    return None


def _settings(baseline: Run, candidate: Run) -> str | None:
    differing = other_settings(baseline, candidate)
    kind = benchmark_of(candidate).Settings
    harmless = kind.NEUTRAL | kind.REDEFINES.keys()
    harmless |= {
        n for n in SAMPLE_POLICIES & differing.keys() if not _skipped(n, baseline, candidate)
    }
    if found := [differing[name] for name in differing if name not in harmless]:
        return f"their settings differ: {'; '.join(found)}. Evaluate both with the same settings."
    return None


def _skipped(policy: str, *runs: Run) -> bool:
    """Whether the value `skip` of that setting may have left out samples."""
    if all(run.manifest.settings.get(policy) != "skip" for run in runs):
        return False
    before, after = (set(run.samples()["sample"]) for run in runs)
    return before != after or any(run.manifest.partial for run in runs)


def _samples(baseline: Run, candidate: Run) -> str | None:
    sides = {"baseline": (baseline, candidate), "candidate": (candidate, baseline)}
    found = [
        f"{_count(only)} only in the {side}"
        for side, (run, other) in sides.items()
        if (only := _uncovered(run, other))
    ]
    if found:
        return f"their samples differ: {', and '.join(found)}. Evaluate both on the same split."
    return None


def _uncovered(run: Run, other: Run) -> set[str]:
    """The samples of `run` that `other` has not scored.

    A run also covers samples that only predictions would name: as many as its facts say, or without
    a split any that have no labels. A sample with a digest of its truth is none of those.
    """
    samples = run.samples()
    only = set(samples["sample"]) - set(other.samples()["sample"])
    if (unnamed := other.manifest.facts.get("unnamed_samples")) is not None:
        return only if len(only) > unnamed else set()
    if only and not (other.manifest.split or other.manifest.partial or TRUTH_DIGEST in samples):
        return with_labels(run, only)
    return only


def _truth(baseline: Run, candidate: Run) -> str | None:
    if ("truth" in baseline.manifest.inputs) != ("truth" in candidate.manifest.inputs):
        return "only one was evaluated with --truth. Give it to both, or to neither."
    before, after = (_truth_digests(run) for run in (baseline, candidate))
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


def _truth_digests(run: Run) -> set[tuple[str, int]]:
    """A digest for each sample, which follows the labels' content and not their order or file."""
    if not has_records(run):
        return set()
    if (rows := benchmark_of(run).truth_rows(run.scan_matches())) is None:
        return {("", hash(truth.digest if (truth := run.manifest.inputs.get("truth")) else None))}
    rows = rows.drop("row", strict=False)
    rows = rows.with_columns((cs.categorical() | cs.enum()).cast(pl.String))
    sample = pl.col("sample") if "sample" in rows.collect_schema() else pl.lit("")
    hashes = rows.select(sample.alias("sample"), digest=pl.struct(pl.all()).hash())
    return set(hashes.group_by("sample").sum().collect().iter_rows())


def _count(samples: set[str]) -> str:
    examples = ", ".join(sorted(samples)[:3]) + (", ..." if len(samples) > 3 else "")
    return f"{counted(len(samples), 'sample')} ({examples})"
