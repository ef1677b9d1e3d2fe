"""A bootstrap by class as one function of the weights."""

from functools import partial

from highbeam.schemas.bootstrap import Statistic


def over_all_classes(benchmark, records, totals, settings):
    by_slice = {}
    for (name,), rows in records.collect().group_by("class"):
        for key, statistic in benchmark(settings).statistics(rows.lazy(), totals).items():
            by_slice.setdefault(key, {})[name] = statistic
    return {
        key: Statistic(first.units, partial(_under, first.over_classes, classes))
        for key, classes in by_slice.items()
        for first in [next(iter(classes.values()))]
    }


def _under(over_classes, classes, weights):
    return over_classes({name: each.under(weights) for name, each in classes.items()})
