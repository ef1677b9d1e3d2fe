"""Holding each gated figure to the night in which it was best, so that a model cannot sink slowly.

One best night for all gates would not do: a class could sink while the headline rises.
"""

import datetime
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from highbeam.comparison.gates import AGAINST, gated_rows, over_limit
from highbeam.pipelines.compare.comparable import require_comparable
from highbeam.pipelines.compare.intervals import pair_runs
from highbeam.pipelines.compare.judging import as_evidence, changes_between, figures_of
from highbeam.pipelines.nightly.candidates import Candidate
from highbeam.schemas.gates import Gate, subject_of
from highbeam.schemas.history import Baseline, Night
from highbeam.storage.runs import Run

_FIGURE = ["slice", "metric"]
_SIGNS = {True: [1], False: [-1], None: [1, -1]}


class Best(NamedTuple):
    """`shown` is the baseline of the night's comparison, and `elsewhere` holds the changes of the
    figures that were best in another one. `behind` is as in `Night`."""

    shown: Baseline
    elsewhere: pl.DataFrame | None
    behind: list[datetime.date]


def best_by_log(
    candidate: Candidate, nights: Sequence[Night], run: Run, stored: Callable[[Night], Run | None]
) -> set[datetime.date]:
    """For each gated figure of `run`, the latest of the `nights` with the best value in the log.

    A figure with no better way is held to both its extremes. The log has a slice's figure only
    where it was gated, so for a newer gate the night's `stored` run is read.
    """
    logged = {n.date: {gate.subject: gate.value for gate in n.gates} | n.metrics for n in nights}
    figures = figures_of(run)
    gated = (gated_rows(gate, figures) for gate in _on_regressions(candidate.model.gates))
    metrics = {subject_of(*each): each[1] for rows in gated for each in rows[_FIGURE].rows()}
    of_slices = metrics.keys() - run.metrics.keys()
    for night in (each for each in nights if of_slices - logged[each.date].keys()):
        if opened := stored(night):
            rows = figures_of(opened).filter(pl.col("metric").is_in(set(metrics.values())))
            logged[night.date] |= {
                subject_of(s, m): v for s, m, v in rows[*_FIGURE, "value"].rows()
            }
    dates = set()
    for subject, metric in metrics.items():
        values = [
            (own[subject], day) for day, own in logged.items() if own.get(subject) is not None
        ]
        for sign in _SIGNS[candidate.benchmark.scale(metric).higher_is_better] if values else ():
            dates.add(max((sign * (value or 0), day) for value, day in values)[1])
    return dates


def hold_to_best(gates: Sequence[Gate], baselines: Mapping[Baseline, Run], run: Run) -> Best:
    """`baselines` are on the same terms as `run`, the latest first.

    The comparison shows the best night of the first figure that is over its limit, or else of the
    first gated figure.
    """
    by_name, gates = {each.name: each for each in baselines}, _on_regressions(gates)
    for each in baselines.values():
        require_comparable(each, run)
    if not gates or (rows := _hardest(gates, baselines, run)).is_empty():
        return Best(next(iter(baselines)), None, [])
    shown = rows.sort("over", descending=True, nulls_last=True, maintain_order=True)[AGAINST][0]
    elsewhere = []
    for (name,), own in rows.filter(pl.col(AGAINST) != shown).group_by(AGAINST):
        # Intervals take most of the time, and matter only where noise could excuse a regression.
        if own.select((pl.col("over") & pl.col("excusable")).any()).item():
            before = baselines[by_name[str(name)]]
            paired = pair_runs(before, run).changes.with_columns(pl.lit(name).alias(AGAINST))
            elsewhere.append(paired.join(own, _FIGURE, "semi", nulls_equal=True))
        else:
            elsewhere.append(own.drop("over", "excusable").unique(_FIGURE))
    lost = rows.drop_nulls("change").filter(pl.col("direction").fill_null("worse") == "worse")
    ahead = (by_name[name] for name in lost[AGAINST].unique())
    return Best(
        by_name[shown],
        pl.concat(elsewhere, how="diagonal").sort(AGAINST, *_FIGURE) if elsewhere else None,
        sorted(each.date for each in ahead if each.date and not each.model),
    )


def _on_regressions(gates: Sequence[Gate]) -> list[Gate]:
    return [gate for gate in gates if gate.max_regression is not None]


def _hardest(gates: Sequence[Gate], baselines: Mapping[Baseline, Run], run: Run) -> pl.DataFrame:
    """For each gate and figure, the least favourable of its changes against the baselines."""
    changes = pl.concat(
        as_evidence(changes_between(before, run), before).with_columns(
            pl.lit(each.name).alias(AGAINST)
        )
        for each, before in baselines.items()
    )
    size = pl.col("change").abs()
    gain = pl.when(direction="better").then(size).when(direction="same").then(0).otherwise(-size)
    hardest = changes.sort(
        gain, pl.col("baseline").is_null(), nulls_last=True, maintain_order=True
    ).unique(_FIGURE, keep="first", maintain_order=True)
    return pl.concat(
        gated_rows(gate, hardest).with_columns(over=over_limit(gate), excusable=gate.significant)
        for gate in gates
    )
