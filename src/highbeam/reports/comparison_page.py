"""The HTML report of a comparison."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from highbeam.reports import comparison_tables as tables
from highbeam.reports.gates import gate_table
from highbeam.reports.html import render_page
from highbeam.schemas import comparison as folder
from highbeam.schemas.benchmark import Benchmark, Wording
from highbeam.schemas.comparison import Change, Comparison
from highbeam.schemas.display import (
    Chart,
    Entry,
    Explorer,
    Figure,
    Notice,
    Page,
    Section,
    Series,
    Table,
    Tone,
)
from highbeam.schemas.gates import subject_of

_MOST_CHANGES = 10
_MOST_BARS = 30
_MOST_LABELS = 200
_MOST_ROWS = 2000
_OUTCOMES = ("lost", "gained")


def render_comparison(
    benchmark: Benchmark[Any],
    comparison: Comparison,
    names: Sequence[str],
    objects: Sequence[Table | Chart | Explorer],
) -> bytes:
    """`names` are the baseline's and the candidate's. `objects` replace the lists of labels."""
    clearest = [
        tables.clearest_changes(comparison, direction, _MOST_CHANGES)
        for direction in ("worse", "better")
    ]
    method = " ".join([_method(comparison), *benchmark.settings.rules().values()])
    sections = [
        _section(
            "Gates", replace(gate_table(comparison.gates), title=""), note=_way_on(comparison)
        ),
        _section("What changed", *_overview(comparison, benchmark.wording)),
        _section("Slices", *_slices(comparison)),
        _section("Where to look", *_places(comparison, benchmark.wording.found, objects)),
        _section("Every metric", *clearest, _every_metric(comparison), note=method),
    ]
    page = Page(
        title=f"{names[1]} against {names[0]}",
        verdict=comparison.verdict,
        tone=_tone(comparison),
        subtitle=f"{benchmark.title}. Candidate: {comparison.candidate}. "
        f"Baseline: {comparison.baseline}.",
        notices=list(_notices(comparison)),
        figures=[_figure(label, change) for label, change in comparison.headline.items()],
        sections=sections,
    )
    return render_page(page)


def _section(title: str, *items: Table | Chart | Explorer, note: str = "") -> Section:
    filled = [item for item in items if getattr(item, "rows", getattr(item, "series", True))]
    return Section(title, filled, note)


def _way_on(comparison: Comparison) -> str:
    """From a failed gate to the labels."""
    if comparison.passed or comparison.labels is None:
        return ""
    has_lost = "lost" in comparison.labels["outcome"]
    found = '"Where to look", below, shows what was lost.' if has_lost else "Nothing was lost."
    return f"{found} {tables.NOT_LOST}" if tables.has_labels(comparison) else found


def _notices(comparison: Comparison) -> Iterator[Notice]:
    if comparison.drift:
        yield Notice("The data has drifted from the baseline's.", comparison.drift)
    if others := [each for each in comparison.warnings if not each.startswith("Drift: ")]:
        yield Notice(others[0]) if len(others) == 1 else Notice("Warnings", others)


def _tone(comparison: Comparison) -> Tone:
    if not comparison.passed:
        return "bad"
    lead = tables.tone_of(tables.leading(comparison.headline)[1])
    if comparison.gates:
        return "warning" if lead in ("bad", "warning") else "good"
    return lead


def _figure(label: str, change: Change) -> Figure:
    return Figure(label, change.candidate, tables.movement(change), tables.tone_of(change))


def _overview(comparison: Comparison, wording: Wording) -> Iterator[Table | Chart]:
    yield tables.headline_table(comparison)
    yield _bars("Change in the headline metrics", "", comparison.headline)
    by_class = tables.by_class(comparison.changes, wording)
    yield _bars(f"Change by class, in {wording.class_title}", "class", by_class)


def _slices(comparison: Comparison) -> Iterator[Table | Chart]:
    """The slices whose gates failed, and then the leading metric by slice.

    Slices without an interval go last, folded away.
    """
    failed = tables.changes_of(tables.failed_figures(comparison).drop_nulls("slice"))
    named = ((subject_of(each.slice, each.metric), each) for each in failed[:_MOST_ROWS])
    yield tables.change_table("Slices that failed a gate", "metric", named)
    label, lead = tables.leading(comparison.headline)
    rows = comparison.changes.filter(~tables.IN_WHOLE_RUN, metric=lead.metric).sort(
        "change", nulls_last=True
    )
    by_slice = {str(each.slice): each for each in tables.changes_of(rows.head(_MOST_ROWS))}
    main = {name: each for name, each in by_slice.items() if each.low is not None}
    rest = {name: each for name, each in by_slice.items() if name not in main}
    yield _bars(f"Change in {label} by slice", "slice", main or rest)
    yield tables.change_table(f"{label} by slice", "slice", main.items())
    table = tables.change_table(f"{label} in slices without an interval", "slice", rest.items())
    yield replace(table, folded=len(rest) > _MOST_CHANGES)


def _places(
    comparison: Comparison, found: str, objects: Sequence[Table | Chart | Explorer]
) -> Iterator[Table | Chart | Explorer]:
    yield tables.movers_table(comparison, _MOST_CHANGES)
    if (labels := comparison.labels) is not None and labels.height:
        yield _lost_and_gained(labels, found)
        if not objects:
            yield from _label_tables(labels)
    for each in objects:
        yield _from_the_failed_gate(each, comparison) if isinstance(each, Explorer) else each


def _from_the_failed_gate(explorer: Explorer, comparison: Comparison) -> Explorer:
    """Puts first the labels that were lost in the class and the slice of the first failed gate."""
    if (failed := tables.failed_figures(comparison)).is_empty():
        return explorer
    slice_name, metric = failed.select("slice", "metric").row(0)
    # Only the rows of slices say which class a metric belongs to.
    wanted = {"lost", *comparison.changes.filter(metric=metric)["class"].drop_nulls()}
    if slice_name is not None:
        key, _, band = slice_name.partition("=")
        wanted.add(f"{band} m" if key == "distance" and "&" not in band else slice_name)

    def is_wanted(entry: Entry) -> bool:
        return wanted <= set(chain.from_iterable(entry.groups))

    if not any(map(is_wanted, explorer.entries)):
        return explorer
    return replace(
        explorer,
        entries=sorted(explorer.entries, key=is_wanted, reverse=True),
        note=f"Those lost under {subject_of(slice_name, metric)} head the list. {explorer.note}",
    )


def _lost_and_gained(labels: pl.DataFrame, found: str) -> Chart:
    counts = labels.group_by("class").agg(
        (pl.col("outcome") == o).sum().alias(o) for o in _OUTCOMES
    )
    counts = counts.sort("lost", "class", descending=[True, False]).head(_MOST_BARS)
    return Chart(
        "Labels lost and gained",
        "bar",
        "class",
        "labels",
        [Series(o, counts["class"].to_list(), counts[o].to_list()) for o in _OUTCOMES],
        f"A lost label was {found} in the baseline, and is not in the candidate.",
    )


def _label_tables(labels: pl.DataFrame) -> Iterator[Table]:
    for outcome in _OUTCOMES:
        rows = labels.filter(outcome=outcome).drop("outcome")
        # Labels of the samples that changed most come first: those are the frames to open.
        rows = rows.sort(-pl.len().over("sample").cast(pl.Int64), "sample", maintain_order=True)
        note = f"The samples with most of them come first. All are in {folder.LABELS}."
        table = tables.frame_table(
            f"Labels {outcome}: {rows.height:,}", rows.head(_MOST_LABELS), {}, note
        )
        yield replace(table, decimals=2, folded=outcome == "gained")


def _every_metric(comparison: Comparison) -> Table:
    changes = tables.changes_of(comparison.changes.filter(tables.IN_WHOLE_RUN).head(_MOST_ROWS))
    table = tables.change_table(
        "The whole run", "metric", ((each.metric, each) for each in changes)
    )
    return replace(table, note=f"Every metric of every slice is in {folder.CHANGES}.")


def _method(comparison: Comparison) -> str:
    if (drawn := comparison.resampling) is None or comparison.changes["low"].is_null().all():
        return "This comparison has no intervals, so it cannot tell a change from noise."
    return (
        f"The intervals come from a paired bootstrap over {drawn.unit}s, "
        f"with {drawn.replicates:,} replicates and the seed {drawn.seed}."
    )


def _bars(title: str, axis: str, changes: Mapping[str, Change]) -> Chart:
    """The largest changes, in the order given."""
    known = {name: each.change for name, each in changes.items() if each.change is not None}
    largest = set(sorted(known, key=lambda name: -abs(known[name]))[:_MOST_BARS])
    shown = {name: each for name, each in changes.items() if name in largest}
    series = Series(
        "change",
        list(shown),
        [each.change for each in shown.values()],
        low=[each.low for each in shown.values()],
        high=[each.high for each in shown.values()],
        tones=[tables.tone_of(each) for each in shown.values()],
    )
    note = "Red with ✗ is worse, and green with ✓ is better."
    if any(each.low is not None for each in shown.values()):
        note += " Whiskers span the 95% interval. "
        note += "Amber with ? is an inconclusive loss, and grey is not clearly either."
    return Chart(title, "bar", axis, "candidate less baseline", [series] if shown else [], note)
