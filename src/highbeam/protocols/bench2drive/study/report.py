"""The report and the terminal text of a robustness study."""

from collections.abc import Callable

import polars as pl

from highbeam.protocols.bench2drive.study.documents import CLEAN, ROUTES, Estimate, Study, Trial
from highbeam.reports.html import render_page
from highbeam.reports.terminal import format_table
from highbeam.schemas.display import Cell, Chart, Figure, Page, Section, Series, Table, printable

_BROKEN_SHOWN = 500


def format_study(study: Study) -> str:
    return f"{format_table(_outcomes(study))}\n\n{printable(_verdict(study))}"


def format_warnings(study: Study) -> str:
    lines = []
    for each in study.warnings:
        lines += [f"warning: {each.text}", *(f"    {detail}" for detail in each.details)]
        if each.remedy:
            lines.append(f"  {each.remedy}")
    return printable("\n".join(lines))


def render_study(study: Study, routes: pl.DataFrame) -> bytes:
    """`report.html`. `routes` is the table of `routes.parquet`."""
    models = _by_model(study)
    heat_map = _by_condition(study, lambda outcome: outcome.relative_degradation)
    radar = _by_condition(study, lambda outcome: outcome.retention)
    charts = [
        Chart("Relative degradation", "heatmap", "condition", "model", heat_map),
        Chart("Retention", "bar", "condition", "retention", radar),
        Chart(
            "Driving Score against latency",
            "line",
            "latency (ms)",
            "Driving Score",
            _latency(study),
        ),
    ]
    return render_page(
        Page(
            title="Robustness study",
            subtitle=f"{len(study.outcomes)} runs of {', '.join(models)}",
            verdict=_verdict(study),
            tone="warning" if study.warnings else "neutral",
            notices=sorted(study.warnings, key=lambda notice: notice.tone != "bad"),
            figures=[_mean_retention(model, outcomes) for model, outcomes in models.items()],
            sections=[
                Section("Results", [_outcomes(study), *(each for each in charts if each.series)]),
                Section("Routes that broke", _broken(routes)),
            ],
        )
    )


def _by_model(study: Study) -> dict[str, list[Trial]]:
    models: dict[str, list[Trial]] = {}
    for outcome in study.outcomes:
        models.setdefault(outcome.model, []).append(outcome)
    return models


def _measured(outcomes: list[Trial]) -> list[Trial]:
    return [
        each for each in outcomes if each.condition != CLEAN and each.retention.value is not None
    ]


def _span(estimate: Estimate) -> str | None:
    return None if estimate.low is None else f"[{estimate.low:z.3f}, {estimate.high:z.3f}]"


def _degrades(outcome: Trial) -> bool:
    return (outcome.relative_degradation.low or 0) > 0


def _verdict(study: Study) -> str:
    if not (measured := _measured(study.outcomes)):
        return "No perturbed run can be compared with a clean one."
    worst = min(measured, key=lambda each: each.retention.value or 0)
    return (
        f"{sum(map(_degrades, measured))} of {len(measured)} perturbed runs are significantly "
        f"worse than clean. The lowest retention is {worst.retention.value:.3f}: "
        f"{worst.model} under {worst.condition}."
    )


def _mean_retention(model: str, outcomes: list[Trial]) -> Figure:
    kept = [each.retention.value or 0 for each in _measured(outcomes)]
    return Figure(
        model, sum(kept) / len(kept) if kept else None, f"mean retention; conditions: {len(kept)}"
    )


def _outcomes(study: Study) -> Table:
    def row(each: Trial) -> list[Cell]:
        own: list[Cell] = [
            each.model,
            each.condition,
            f"{each.routes_scored}/{each.routes}",
            each.driving_score.value,
            each.success_rate,
        ]
        if each.condition == CLEAN or not each.routes_paired:
            return own + [None] * 5
        lost = each.relative_degradation
        return [
            *own,
            each.retention.value,
            lost.value,
            _span(lost),
            each.routes_broken,
            each.routes_mended,
        ]

    return Table(
        "Driving Score by condition",
        [
            *("model", "condition", "routes", "Driving Score", "Success Rate"),
            *("retention", "degradation", "95% interval", "broke", "mended"),
        ],
        [row(each) for each in study.outcomes],
        note=f"The interval is the degradation's, from {study.replicates:,} paired resamples.",
        tones=["bad" if _degrades(each) else "neutral" for each in study.outcomes],
    )


def _by_condition(study: Study, pick: Callable[[Trial], Estimate]) -> list[Series]:
    """A series a model, over every condition. A condition that it lacks is a gap."""
    conditions = list(dict.fromkeys(each.condition for each in _measured(study.outcomes)))
    series = []
    for model, outcomes in _by_model(study).items():
        if found := {each.condition: pick(each) for each in _measured(outcomes)}:
            cells = [found.get(condition, Estimate()) for condition in conditions]
            values, spans = [each.value for each in cells], [_span(each) or "" for each in cells]
            series.append(Series(model, conditions, values, hover=spans))
    return series


def _latency(study: Study) -> list[Series]:
    series = []
    for model, outcomes in _by_model(study).items():
        timed = sorted(
            (each for each in outcomes if each.latency_ms is not None),
            key=lambda each: each.latency_ms or 0,
        )
        if any(each.latency_ms for each in timed):
            scores = [each.driving_score for each in timed]
            series.append(
                Series(
                    model,
                    [each.latency_ms for each in timed],
                    [score.value for score in scores],
                    low=[score.low for score in scores],
                    high=[score.high for score in scores],
                    hover=[each.condition for each in timed],
                )
            )
    return series


def _broken(routes: pl.DataFrame) -> list[Table]:
    broken = routes.filter(change="broke")
    if broken.is_empty():
        return []
    causes = (
        broken.explode("cause")
        .group_by(
            "model",
            "condition",
            pl.col("cause").fill_null("another infraction"),
            maintain_order=True,
        )
        .agg(routes=pl.len())
    )
    worst = (
        broken.sort(pl.col("driving_score") - pl.col("driving_score_clean"), maintain_order=True)
        .head(_BROKEN_SHOWN)
        .select(
            *("model", "condition", pl.col("sample").alias("route"), "scenario_type", "town"),
            clean="driving_score_clean",
            perturbed="driving_score",
            cause=pl.col("cause").list.join(", "),
        )
    )
    return [
        Table(
            "How they broke", causes.columns, causes.rows(), note="A route may have several causes."
        ),
        Table(
            "The routes, by Driving Score lost",
            worst.columns,
            worst.rows(),
            2,
            f"{worst.height:,} of {broken.height:,}. Every paired route is in {ROUTES}.",
        ),
    ]
