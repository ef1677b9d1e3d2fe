"""The tables of a comparison, which the terminal, the Markdown summary and the report share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from highbeam.schemas.benchmark import Wording
from highbeam.schemas.comparison import NO_INTERVAL, ROUNDING, Change, Comparison
from highbeam.schemas.display import Cell, Table, Tone
from highbeam.schemas.gates import subject_of

NOT_LOST = "A label that is still matched, at a lower score or less exactly, is not lost."

IN_WHOLE_RUN = pl.col("slice").is_null()


def changes_of(rows: pl.DataFrame) -> list[Change]:
    return [Change.of(row) for row in rows.iter_rows(named=True)]


def by_class(changes: pl.DataFrame, wording: Wording) -> dict[str, Change]:
    """The change in each class's main metric, over the whole run."""
    whole = changes_of(changes.filter(IN_WHOLE_RUN))
    return {name: each for each in whole if (name := wording.class_of(each.metric))}


def leading(headline: Mapping[str, Change]) -> tuple[str, Change]:
    """The first headline metric that changed beyond noise, or else the first."""
    clear = (each for each in headline.items() if each[1].significant)
    return next(clear, next(iter(headline.items())))


def tone_of(change: Change) -> Tone:
    """A change that may be noise has no colour, and an inconclusive loss is a warning."""
    if change.may_be_noise or change.direction not in ("better", "worse"):
        return "neutral"
    if change.ends_at_zero:
        return "warning" if change.direction == "worse" else "neutral"
    return "good" if change.direction == "better" else "bad"


def signed(value: float | None) -> str | None:
    return None if value is None else f"{value:+z.4f}"


def span(change: Change) -> str | None:
    return None if change.low is None else f"{signed(change.low)} to {signed(change.high)}"


def movement(change: Change) -> str:
    """For a card, which must not tell better from worse by its colour alone."""
    if change.change is None:
        return "not comparable"
    if change.direction == "same":
        return "unchanged"
    doubts = {", may be noise": change.may_be_noise, ", inconclusive": change.ends_at_zero}
    doubt = "".join(words for words, holds in doubts.items() if holds)
    return f"{signed(change.change)}, {change.direction or 'moved'}{doubt}"


def change_table(title: str, heading: str, changes: Iterable[tuple[str, Change]]) -> Table:
    """Named changes. The column of intervals is left out if it would be empty."""
    named = list(changes)
    has_intervals = any(change.low is not None for _, change in named)
    columns = [
        heading,
        "baseline",
        "candidate",
        "change",
        *(["95% interval"] if has_intervals else []),
    ]
    rows: list[Sequence[Cell]] = [
        [name, each.baseline, each.candidate, signed(each.change)]
        + ([span(each)] if has_intervals else [])
        + [_reading(each)]
        for name, each in named
    ]
    return Table(title, [*columns, "reading"], rows, 4, tones=[tone_of(each) for _, each in named])


def headline_table(comparison: Comparison) -> Table:
    return change_table("Headline", "metric", comparison.headline.items())


def clearest_changes(comparison: Comparison, direction: str, most: int) -> Table:
    """The changes for the `better` or the `worse` that are furthest from noise.

    Where there are no intervals at all, they are the whole run's largest.
    """
    moved = comparison.changes.filter(direction=direction)
    size = pl.col("change").abs()
    if comparison.changes["low"].is_not_null().any():
        moved = moved.filter("significant")
        size /= pl.col("high") - pl.col("low") + ROUNDING
        title = f"Clearly {direction}"
        note = "Among many intervals, one in twenty excludes zero by chance."
    else:
        moved, title, note = moved.filter(IN_WHOLE_RUN), f"Largest changes for the {direction}", ""
    shown = changes_of(moved.sort(size, descending=True, maintain_order=True).head(most))
    table = change_table(title, "metric", ((subject_of(c.slice, c.metric), c) for c in shown))
    return replace(table, note=f"{_part(most, moved.height)} {note}".strip())


def failed_figures(comparison: Comparison) -> pl.DataFrame:
    """The rows of the changes whose gates failed, in the order of the gates."""
    failed = [(gate.slice, gate.metric) for gate in comparison.gates if gate.failed]
    figures = pl.DataFrame(failed, {"slice": pl.String, "metric": pl.String}, orient="row")
    return figures.unique(maintain_order=True).join(
        comparison.changes, figures.columns, nulls_equal=True, maintain_order="left"
    )


def has_labels(comparison: Comparison) -> bool:
    """Routes that were scored without a truth have none, and "0 lost" would read as good news."""
    movers = comparison.movers
    return movers is not None and "labels" in movers.columns and bool(movers["labels"].sum())


def movers_table(comparison: Comparison, most: int) -> Table:
    movers = comparison.movers
    if movers is not None and not has_labels(comparison):
        movers = movers.drop("labels", "lost", "gained", strict=False)
    if movers is None or movers.width == 1:
        return Table("", [], [])
    unit, *measures = movers.columns
    moved = pl.any_horizontal(
        pl.col(name).abs() > ROUNDING for name in measures if name != "labels"
    )
    rows = movers.filter(moved).head(most)
    lead = next(iter(comparison.headline), "")
    return frame_table(
        f"The {unit}s that moved most",
        rows,
        {"influence": f"influence on {lead}"},
        f"Influence is the change in {lead}, less its change without that {unit}."
        * ("influence" in measures),
    )


def frame_table(title: str, rows: pl.DataFrame, names: Mapping[str, str], note: str = "") -> Table:
    return Table(title, [names.get(name, name) for name in rows.columns], rows.rows(), 4, note)


def _part(shown: int, total: int) -> str:
    return f"These are {shown:,} of {total:,}." if total > shown else ""


def _reading(change: Change) -> str:
    if change.change is None:
        return change.note or ""
    words: str = change.direction or "moved"
    if change.ends_at_zero:
        words = f"{words}, inconclusive"
    elif change.significant is not None and change.direction != "same":
        words = f"{words}, beyond noise" if change.significant else "within noise"
    # A reason that holds for every row is given once, in the verdict.
    plain = change.note is None or (change.note.startswith(NO_INTERVAL) and not change.slice)
    return words if plain or change.note == NO_INTERVAL else f"{words} ({change.note})"
