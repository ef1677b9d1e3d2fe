"""A benchmark's mappings and filters, each as a transform from `Shard` to `Shard`.

The rules themselves are the benchmark's plain functions, in `Benchmark.steps`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from highbeam.schemas.benchmark import Batch, Benchmark, Count, S
from highbeam.transforms.elements import Shard
from highbeam.transforms.steps import Step, count


class BenchmarkStep(Step):
    """Applies one of a benchmark's steps, and counts what is left. A blocked shard passes as is."""

    step: str

    def __init__(self, benchmark: Benchmark[S], settings: S, step: str | None = None) -> None:
        name = step or self.step
        super().__init__(name, partial(_apply, name, benchmark, settings), Shard)


class MapCategories(BenchmarkStep):
    """Gives each object the class that it is scored in, and drops those that have none."""

    step = "map categories"


class FilterByPoints(BenchmarkStep):
    """Drops the boxes that no sensor has seen."""

    step = "filter by points"


class FilterByRange(BenchmarkStep):
    """Drops the boxes beyond the range of their class."""

    step = "filter by range"


_NAMED = {each.step: each for each in (MapCategories, FilterByPoints, FilterByRange)}


def benchmark_steps(benchmark: Benchmark[S], settings: S) -> list[BenchmarkStep]:
    """The transform for each of the benchmark's steps, in order."""
    return [_NAMED.get(name, BenchmarkStep)(benchmark, settings, name) for name in benchmark.steps]


def counted(step: str, batch: Batch, earlier: Sequence[Count] = ()) -> Shard:
    """The shard that holds `batch` as `step` left it."""
    left = batch.count(step)
    count("labels", left.labels)
    count("predictions", left.predictions)
    return Shard(batch, [*earlier, left])


def _apply(name: str, benchmark: Benchmark[S], settings: S, shard: Shard) -> Iterator[Shard]:
    if shard.batch.blocked:
        yield Shard(shard.batch, shard.counts)
        return
    batch = benchmark.steps[name](shard.batch, settings)
    profile = shard.profile and shard.profile.after(name, benchmark, batch, settings)
    yield replace(counted(name, batch, shard.counts), profile=profile)
