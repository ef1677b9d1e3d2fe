"""The nightly history as a trend page, and one date's nights as text."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from posixpath import relpath

from highbeam.reports import comparison_tables as tables
from highbeam.reports.gates import gate_table
from highbeam.reports.html import render_page, with_banner
from highbeam.schemas.comparison import Change, Comparison
from highbeam.schemas.display import (
    Cell,
    Chart,
    Figure,
    Notice,
    Page,
    Section,
    Series,
    Table,
    Tone,
    format_cell,
    printable,
)
from highbeam.schemas.history import Night
from highbeam.schemas.run import REPORT

_LEAD_METRICS = 2
_MOST_NAMED = 3
_MOST_GATED = 12
_WATCHED = datetime.timedelta(days=7)
"""How long a model without new nights is missed, before it counts as retired."""

_OUTCOMES = {
    "passed": "passed",
    "baseline": "is the baseline",
    "ungated": "was scored, and has no gates",
    "failed": "failed a gate",
    "missing": "has no predictions",
    "stale": "has stale predictions",
    "unreadable": "has an input that cannot be read",
    "blocked": "was blocked by a check",
    "uncompared": "could not be compared",
    "crashed": "crashed",
    "unfinished": "has not finished",
}


def render_history(nights: Sequence[Night]) -> bytes:
    """The trend page of at least one night, in order of date. It holds no time of day."""
    return render_page(_page(nights))


def with_outcome(night: Night, folder: str, page: bytes) -> bytes:
    """The page in a `folder` of the history, under the night's outcome and links to its others."""
    others = {
        "All nights": ".",
        "This night's run": night.run,
        "This night's comparison": night.comparison,
    }
    links = {
        name: relpath(f"{to}/{REPORT}", folder)
        for name, to in others.items()
        if to and to != folder
    }
    reasons = [] if night.succeeded else night.reason.splitlines()[:_MOST_NAMED]
    text = "\n".join([f"{night.date}: {night.model} {_OUTCOMES[night.status]}.", *reasons])
    return with_banner(page, text, _tone_of_all([night]), links)


def format_nights(nights: Sequence[Night]) -> str:
    """What `highbeam nightly` prints."""
    lines = [_verdict(nights)]
    for night in nights:
        figures = [
            f"{figure.label} {format_cell(figure.value, 4)}  {figure.note}".rstrip()
            for figure in _figures(night)
        ]
        against = [f"Baseline: {night.baseline.name}"] if night.baseline else []
        warnings = [f"warning: {each}" for each in night.warnings]
        details = [*_explanation(night), *against, *figures, *warnings]
        lines += ["", f"{night.model} {_OUTCOMES[night.status]}", *(f"  {d}" for d in details)]
    return printable("\n".join(lines))


def leads(comparison: Comparison) -> list[str]:
    """Where to look first for a regression, in a line each: metrics, classes and scenes."""
    worse = tables.clearest_changes(comparison, "worse", _MOST_NAMED)
    named = {worse.title: [f"{row[0]} ({row[3]})" for row in worse.rows]}
    if (labels := comparison.labels) is not None:
        lost = labels.filter(outcome="lost").group_by("class").len()
        most = lost.sort("len", "class", descending=[True, False]).head(_MOST_NAMED)
        named["Most labels lost"] = [f"{name} ({count:,})" for name, count in most.rows()]
    movers = tables.movers_table(comparison, _MOST_NAMED)
    named[movers.title] = [str(row[0]) for row in movers.rows]
    return [f"{title}: {', '.join(names)}" for title, names in named.items() if names]


def _page(nights: Sequence[Night]) -> Page:
    today = nights[-1].date
    latest = sorted((each for each in nights if each.date == today), key=attrgetter("succeeded"))
    notices = [*_notices(latest), *_hidden_failures(nights), *_absences(nights)]
    tone = _tone_of_all(latest)
    return Page(
        title="Nightly evaluations",
        subtitle=f"{nights[0].date} to {today}",
        verdict=_verdict(latest),
        tone="warning" if notices and tone != "bad" else tone,
        notices=notices,
        figures=[
            Figure(f"{night.model}: {figure.label}", figure.value, figure.note, figure.tone)
            for night in latest
            for figure in _figures(night)[:_LEAD_METRICS]
        ],
        sections=[
            Section("Last night", [_overview(latest), *_gates(latest)]),
            Section(
                "Trends",
                list(_trends(nights)),
                "A red cross is a night that failed any of its gates. A gap has no score.",
            ),
            Section(
                "History",
                list(_logs(nights)),
                "A date leads to that night's comparison, where it has one.",
            ),
        ],
    )


def _tone_of_all(nights: Sequence[Night]) -> Tone:
    """Green says that gates were judged and held, which is not so of a first night."""
    if not all(night.succeeded for night in nights):
        return "bad"
    return "good" if any(night.status == "passed" for night in nights) else "neutral"


def _explanation(night: Night) -> list[str]:
    return [*night.reason.splitlines(), *([] if night.succeeded else night.leads)]


def _verdict(nights: Sequence[Night]) -> str:
    unpassed = [each for each in nights if each.status != "passed"]
    if not unpassed:
        who = nights[0].model if len(nights) == 1 else f"all {len(nights)} models"
        return f"{nights[0].date}: {who} passed."
    outcomes = ", ".join(f"{each.model} {_OUTCOMES[each.status]}" for each in unpassed)
    rest = f" {len(nights) - len(unpassed)} of {len(nights)} passed." if len(nights) > 1 else ""
    return f"{nights[0].date}: {outcomes}.{rest}"


def _notices(nights: Sequence[Night]) -> Iterator[Notice]:
    for night in nights:
        if not night.succeeded:
            yield _failure(f"{night.model} {_OUTCOMES[night.status]}.", night)
    for night in nights:
        if night.warnings:
            yield Notice(f"Warnings for {night.model}", night.warnings)


def _hidden_failures(nights: Sequence[Night]) -> Iterator[Notice]:
    """A night without a verdict does not make good the failure before it."""
    for model, own in _by_model(nights).items():
        last = next((night for night in reversed(own) if night.judged), own[-1])
        watched = own[-1].date >= nights[-1].date - _WATCHED
        if watched and last.status == "failed" and last.date < nights[-1].date:
            text = f"{model} failed a gate on {last.date}, and has not been judged since."
            yield _failure(text, last)


def _failure(text: str, night: Night) -> Notice:
    folders = {"comparison": night.comparison, "run": night.run}
    links = {f"The {name} of {night.date}": f"{to}/{REPORT}" for name, to in folders.items() if to}
    return Notice(text, _explanation(night), tone="bad", links=links)


def _absences(nights: Sequence[Night]) -> Iterator[Notice]:
    today = nights[-1].date
    for model, date in {night.model: night.date for night in nights}.items():
        if today - _WATCHED <= date < today:
            yield Notice(f"{model} has no entry for {today}. Its last night is {date}.")


def _figures(night: Night) -> list[Figure]:
    return [
        Figure(label, night.metrics[metric], *_movement(night.changes.get(label)))
        for label, metric in night.headline.items()
    ]


def _movement(change: Change | None) -> tuple[str, Tone]:
    if change is None or change.change is None:
        return "", "neutral"
    interval = "" if change.direction == "same" else f" ({tables.span(change) or 'no interval'})"
    return tables.movement(change) + interval, tables.tone_of(change)


def _overview(nights: Sequence[Night]) -> Table:
    rows: dict[str, list[Cell]] = {}
    for night in nights:
        if night.comparison and night.baseline:
            shows = f"what changed against {night.baseline.name}, and where"
            rows[night.comparison] = [f"{night.model}: comparison", shows]
        if night.run:
            rows[night.run] = [f"{night.model}: run", "scores, curves and checks"]
    links = [f"{folder}/{REPORT}" for folder in rows]
    return Table("Reports to open", ["report", "shows"], list(rows.values()), links={0: links})


def _gates(nights: Sequence[Night]) -> Iterator[Table]:
    for night in nights:
        if night.gates:
            yield replace(
                gate_table(night.gates), title=f"Gates of {night.model}", folded=night.succeeded
            )


def _trends(nights: Sequence[Night]) -> Iterator[Chart]:
    """A chart for each headline metric and each gated one, with one line per model."""
    benchmarks = sorted({night.benchmark for night in nights})
    for benchmark in benchmarks:
        own = [night for night in nights if night.benchmark == benchmark]
        labels = {metric: label for night in own for label, metric in night.headline.items()}
        # A pattern makes many gates. Those that failed lately are the ones to follow.
        gates = sorted(
            (g for night in reversed(own) for g in night.gates), key=lambda g: not g.failed
        )
        gated = [g.subject for g in gates if g.value is not None or g.subject in own[-1].metrics]
        for metric in dict.fromkeys([*labels, *list(dict.fromkeys(gated))[:_MOST_GATED]]):
            label = labels.get(metric, metric)
            title = label if len(benchmarks) == 1 else f"{label} ({benchmark})"
            lines = [_line(model, its, metric) for model, its in _by_model(own).items()]
            yield Chart(title, "line", "", label, lines, _better_way(own, label))


def _better_way(nights: Sequence[Night], label: str) -> str:
    """The stored changes tell which way is better, so the page needs nothing but the log."""
    for night in nights:
        change = night.changes.get(label)
        if change and change.change and change.direction != "same":
            higher = (change.change > 0) == (change.direction == "better")
            return f"{'Higher' if higher else 'Lower'} is better."
    return ""


def _line(model: str, nights: Sequence[Night], metric: str) -> Series:
    return Series(
        model,
        [str(night.date) for night in nights],
        [({gate.subject: gate.value for gate in n.gates} | n.metrics).get(metric) for n in nights],
        hover=[_OUTCOMES[night.status] for night in nights],
        tones=["bad" if night.status == "failed" else "neutral" for night in nights],
    )


def _logs(nights: Sequence[Night]) -> Iterator[Table]:
    for model, own in _by_model(nights).items():
        lead = next((night.headline for night in reversed(own) if night.headline), {})
        lead = dict(list(lead.items())[:_LEAD_METRICS])
        newest_first = own[::-1]
        yield Table(
            model,
            ["date", "status", *lead, "baseline", "page", "why"],
            [
                [
                    str(night.date),
                    night.status,
                    *map(night.metrics.get, lead.values()),
                    night.baseline.name if night.baseline else None,
                    night.run and "run",
                    "\n".join([*night.reason.splitlines(), *night.warnings]),
                ]
                for night in newest_first
            ],
            decimals=4,
            tones=[_tone(night) for night in newest_first],
            links={
                0: [_page_of(night.comparison or night.run) for night in newest_first],
                3 + len(lead): [_page_of(night.run) for night in newest_first],
            },
        )


def _page_of(folder: str | None) -> str | None:
    return folder and f"{folder}/{REPORT}"


def _tone(night: Night) -> Tone:
    if night.judged:
        return "neutral" if night.succeeded else "bad"
    return "warning"


def _by_model(nights: Sequence[Night]) -> dict[str, list[Night]]:
    models = sorted({night.model for night in nights})
    return {model: [night for night in nights if night.model == model] for model in models}
