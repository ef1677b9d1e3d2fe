"""Both runs' metrics under the same weights, with one class in memory at a time."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import islice

import numpy as np

from highbeam.comparison import bootstrap
from highbeam.schemas.bootstrap import OverClasses, Replicates, Statistic, Statistics, Weights
from highbeam.schemas.comparison import Draws

_Batches = Sequence[Weights]
_Jobs = dict[str, list[Future[Replicates]]]
"""By class, a job for each batch of weights."""

_MOST_GROUPS = 256


@dataclass
class Resampled:
    """A run, or one of its slices, under the bootstrap's weights. It holds no records."""

    units: Sequence[str]
    over_classes: OverClasses
    drawn: _Jobs = field(default_factory=dict)
    left_out: _Jobs = field(default_factory=dict)
    alone: _Jobs = field(default_factory=dict)
    labelled: dict[str | None, set[int]] = field(default_factory=dict)

    def replicates(self) -> Replicates:
        """The metrics under each draw. With too few units, nothing is drawn."""
        return self._join(self.drawn)

    def without_each(self) -> Replicates:
        """The metrics, followed by those without each unit in turn. Slices have none."""
        return self._join(self.left_out)

    def labelled_units(self, metric: str) -> int:
        """How many units hold the metric's labels. The count may stop at `MIN_UNITS`."""
        if self.labelled:
            return len(self.labelled.get(metric, self.labelled[None]))
        # A mean that needs several kinds of unit at once has a value on none of them alone.
        return int(np.isfinite(self._on_each_unit[metric]).sum()) or len(self.units)

    @cached_property
    def _on_each_unit(self) -> Replicates:
        return self._join(self.alone)

    def _join(self, jobs: _Jobs) -> Replicates:
        by_class = {}
        for name, batches in jobs.items():
            if parts := [batch.result() for batch in batches]:
                by_class[name] = {key: np.hstack([part[key] for part in parts]) for key in parts[0]}
        return self.over_classes(by_class) if by_class else {}


def resample(
    runs: Sequence[Mapping[str, Callable[[], Statistics]]],
    resampling: Draws | None,
    threads: Executor,
    tell: Callable[[int, int], None],
) -> list[dict[str | None, Resampled]]:
    """Each run's slices by name, from the functions that load each of its classes.

    Without a `resampling` nothing is drawn, and each unit is only left out in turn.
    `tell` receives how many classes are done, and how many there are.
    """
    draw = cache(partial(_draw, resampling))
    results: list[dict[str | None, Resampled]] = [{} for _ in runs]

    def submit(statistic: Statistic, batches: _Batches) -> list[Future[Replicates]]:
        jobs = [threads.submit(_under, statistic, weights) for weights in batches]
        running.extend(jobs)
        return jobs

    def start(class_name: str, loaded: Statistics, slices: dict[str | None, Resampled]) -> None:
        for name, statistic in loaded.items():
            own = slices.setdefault(name, Resampled(statistic.units, statistic.over_classes))
            own.drawn[class_name] = submit(statistic, draws := draw(len(own.units)))
            if draws and statistic.labelled is None:
                own.alone[class_name] = submit(statistic, _each_alone(len(own.units)))
            for metric, units in (statistic.labelled or {}).items():
                own.labelled.setdefault(metric, set()).update(islice(units, bootstrap.MIN_UNITS))
            if name is None:
                own.left_out[class_name] = submit(statistic, _leave_each_out(len(own.units)))

    running: list[Future[Replicates]] = []
    names = sorted({name for classes in runs for name in classes})
    for done, class_name in enumerate(names):
        tell(done, len(names))
        for classes, slices in zip(runs, results, strict=True):
            if class_name in classes:
                start(class_name, classes[class_name](), slices)
        while running:
            running.pop().result()
    return results


def _draw(resampling: Draws | None, units: int) -> _Batches:
    """The weights, in the narrowest type that holds them, since they are kept for every class."""
    if resampling is None or units < bootstrap.MIN_UNITS:
        return []
    batches = bootstrap.draw_batches(units, resampling.replicates, resampling.seed)
    return [weights.astype(np.min_scalar_type(int(weights.max()))) for weights in batches]


def _leave_each_out(units: int) -> _Batches:
    return [1 - np.eye(units + 1, units, k=-1)] if 1 < units <= bootstrap.REPLICATES else []


def _each_alone(units: int) -> _Batches:
    """Very many units are taken in groups, which can only make their count too low."""
    groups = min(units, _MOST_GROUPS)
    return [(np.arange(units) % groups == np.arange(groups)[:, None]).astype(np.float64)]


def _under(statistic: Statistic, weights: Weights) -> Replicates:
    return statistic.under(weights.astype(np.float64))
