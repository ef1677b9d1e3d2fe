"""A comparison in a few lines: its verdict, and its summary for a terminal and in Markdown."""

from collections.abc import Mapping, Sequence

import polars as pl

from highbeam.reports import comparison_tables as tables
from highbeam.reports.gates import gate_table
from highbeam.reports.markdown import literal, markdown_table
from highbeam.reports.terminal import format_table
from highbeam.schemas.benchmark import Wording
from highbeam.schemas.comparison import REPORT, Change, Comparison
from highbeam.schemas.display import Table, abridged, counted, printable
from highbeam.schemas.gates import GateResult
from highbeam.schemas.slices import SLICE_KEY
from highbeam.storage import files

_MOST_ROWS = 5


def state_verdict(
    headline: Mapping[str, Change],
    changes: pl.DataFrame,
    gates: Sequence[GateResult],
    drift: Sequence[str],
    wording: Wording,
) -> str:
    """Whether the gates held, what changed beyond noise, and whether a drop is broad or local.

    Metrics that became null are named too: they have no change, so no table would show them.
    """
    sentences = []
    if gates:
        failed = [gate.subject for gate in gates if gate.failed]
        count, outcome = (len(failed), "failed") if failed else (len(gates), "passed")
        sentences.append(f"{count} of {counted(len(gates), 'gate')} {outcome}.")
        if named := list(dict.fromkeys(failed)):
            sentences.append(f"Failed: {abridged(named)}.")
        if failed and drift:
            sentences.append(f"A likely cause is drift: {_nearest_drift(drift, failed)}.")
    label, lead = tables.leading(headline)
    sentences.append(_describe(label, lead))
    if (first := next(iter(headline))) != label:
        sentences.append(_describe(first, headline[first]))
    by_slice = changes.filter(~tables.IN_WHOLE_RUN, metric=lead.metric)
    sentences += _extent(lead, by_slice, tables.by_class(changes, wording))
    lost = changes.filter(tables.IN_WHOLE_RUN, pl.col("candidate").is_null()).drop_nulls("baseline")
    if lost.height == 1:
        sentences.append(f"{lost['metric'][0]} is null in the candidate, and not in the baseline.")
    elif lost.height:
        sentences.append(
            f"{lost.height} metrics that the baseline has are null in the candidate, "
            f"such as {lost['metric'][0]}."
        )
    return " ".join(sentences)


def format_comparison(comparison: Comparison) -> str:
    """What `highbeam compare` prints."""
    blocks = [printable(comparison.verdict), *map(format_table, summary_tables(comparison))]
    report = printable(f"Report: {files.join(comparison.path, REPORT)}")
    return "\n\n".join([*blocks, *_labels(comparison), report])


def markdown_summary(comparison: Comparison) -> str:
    """`summary.md`, for a pull request or a CI job's page."""
    runs = [f"Baseline: {comparison.baseline}", f"Candidate: {comparison.candidate}"]
    warnings = [f"Warning: {warning}" for warning in comparison.warnings]
    blocks = [
        f"## {literal(comparison.verdict)}",
        "\n".join(f"- {literal(line)}" for line in [*runs, *warnings]),
        *map(markdown_table, summary_tables(comparison)),
        *_labels(comparison),
    ]
    return "\n\n".join(blocks) + "\n"


def summary_tables(comparison: Comparison) -> list[Table]:
    possible = [
        gate_table(comparison.gates),
        tables.headline_table(comparison),
        tables.clearest_changes(comparison, "worse", _MOST_ROWS),
        tables.movers_table(comparison, _MOST_ROWS),
    ]
    return [table for table in possible if table.rows]


def _nearest_drift(drift: Sequence[str], failed: Sequence[str]) -> str:
    """That of a failed gate's class, if any. A drift names its class in its first two words."""
    subjects = " ".join(failed)
    return max(drift, key=lambda line: any(word in subjects for word in line.split()[:2]))


def _labels(comparison: Comparison) -> list[str]:
    if comparison.labels is None or not tables.has_labels(comparison):
        return []
    lost = (comparison.labels["outcome"] == "lost").sum()
    counts = f"Labels: {lost:,} lost, {comparison.labels.height - lost:,} gained."
    return [counts if comparison.passed else f"{counts} {tables.NOT_LOST}"]


def _extent(whole: Change, slices: pl.DataFrame, classes: Mapping[str, Change]) -> list[str]:
    """A drop is local where a slice's is over twice the whole run's, and clearly larger.

    It is broad only where most classes are worse, and most slices clearly so, however the run is
    sliced. Slices overlap, so a loss in one corner shows in several of them.
    """
    judged = slices.drop_nulls("low")
    worse = judged.filter("significant", direction="worse").sort(-pl.col("change").abs())
    if worse.is_empty():
        return []
    broad = whole.significant and whole.direction == "worse"
    overall = abs(whole.change or 0) if broad else 0
    at_least = pl.min_horizontal(pl.col("low", "high").abs())
    local = worse.filter(pl.col("change").abs() > 2 * overall, at_least > overall)
    if local.height:
        name, change = local.select("slice", "change").row(0)
        start = "The drop is mostly local: the" if broad else "The"
        return [f"{start} slice {name} is clearly worse, by {abs(change):.4f}."]
    if worse.height == 1:
        return []
    count = f"{worse.height} of {judged.height} slices are clearly worse"
    is_worse = pl.col("slice").is_in(worse["slice"].implode())
    shares = judged.group_by(SLICE_KEY).agg(share=is_worse.mean())
    if broad and (shares["share"] > 1 / 2).all():
        hit = [name for name, each in classes.items() if each.direction == "worse"]
        if 0 < len(hit) <= sum(each.change is not None for each in classes.values()) / 2:
            return [f"{count}, but of the classes only {abridged(hit)}."]
        return [f"The drop is broad: {count}."]
    return [f"{count}, most of all {worse['slice'][0]}."]


def _describe(label: str, change: Change) -> str:
    if change.change is None:
        return f"{label} cannot be compared: {change.note}."
    if change.direction == "same":
        return f"{label} is unchanged at {change.candidate:.4f}."
    way = f"is {change.direction}" if change.direction else "has moved"
    moved = f"{label} {way} by {abs(change.change):.4f}"
    if change.significant is None:
        return f"{moved} ({change.note})."
    if change.ends_at_zero:
        return f"{moved}, in too small a part of the data to tell whether that is noise."
    return f"{moved}, which {'is more than' if change.significant else 'may be'} noise."
