"""What a fault costs: a perturbed run against the clean one, route by route."""

import numpy as np
import polars as pl

from highbeam.comparison import bootstrap
from highbeam.protocols.bench2drive import settings as protocol
from highbeam.protocols.bench2drive.comfort import Floats
from highbeam.protocols.bench2drive.scores import name_missing
from highbeam.protocols.bench2drive.study.documents import Estimate


def same_routes(clean: pl.DataFrame, perturbed: pl.DataFrame) -> bool:
    """Whether two route tables can be of one set of routes, given those that have no name."""
    names = {*clean["sample"], *perturbed["sample"]} - {None}
    return len(names) <= clean.height == perturbed.height


def pair_with_clean(clean: pl.DataFrame, perturbed: pl.DataFrame) -> pl.DataFrame:
    """One row per route, with the clean run's columns ending in `_clean`.

    On one set of routes a missing one scores 0, as it does officially. Otherwise only the routes
    that both tables name are paired. `change` is `broke` where the share of successful repetitions
    fell, and `mended` where it rose. `cause` is the failed status or the infractions that are new.
    """
    if same_routes(clean, perturbed):
        names = {*clean["sample"], *perturbed["sample"]} - {None}
        before, after = name_missing(clean, names), name_missing(perturbed, names)
    else:
        before = clean.join(perturbed, "sample", "semi").sort("sample")
        after = perturbed.join(clean, "sample", "semi").sort("sample")
    both = after.hstack(before.select(pl.all().name.suffix("_clean")))
    gain = pl.col("success_rate") - pl.col("success_rate_clean")
    status = pl.col("status")
    causes = [
        pl.when(~status.is_in(protocol.FINISHED) & (status != pl.col("status_clean"))).then(status),
        *(
            pl.when(pl.col(kind) > pl.col(f"{kind}_clean").fill_null(0)).then(pl.lit(kind))
            for kind in protocol.INFRACTIONS
        ),
    ]
    return both.select(
        "sample",
        *(pl.coalesce(key, f"{key}_clean") for key in protocol.SLICED_BY),
        *(
            f"{name}{end}"
            for name in ("status", "driving_score", "success_rate")
            for end in ("_clean", "")
        ),
        change=pl.when(gain < 0).then(pl.lit("broke")).when(gain > 0).then(pl.lit("mended")),
        cause=pl.concat_list(causes).list.drop_nulls(),
    )


def driving_score(routes: pl.DataFrame, replicates: int, seed: int) -> Estimate:
    scores = routes["driving_score"].to_numpy()
    return _ratio(scores, np.ones_like(scores), replicates, seed)


def retention(paired: pl.DataFrame, replicates: int, seed: int) -> Estimate:
    """The perturbed Driving Score over the clean one. Undefined where that is 0."""
    after, before = (paired[name].to_numpy() for name in ("driving_score", "driving_score_clean"))
    return _ratio(after, before, replicates, seed)


def relative_degradation(kept: Estimate) -> Estimate:
    """1 - retention. It is negative where the fault helped."""
    return Estimate(*(None if x is None else 1 - x for x in (kept.value, kept.high, kept.low)))


def _ratio(above: Floats, below: Floats, replicates: int, seed: int) -> Estimate:
    """A ratio of sums over routes. Each replicate draws the same routes for both."""
    if not below.any():
        return Estimate()
    batches = bootstrap.draw_batches(len(below), replicates, seed)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.concatenate([(weights @ above) / (weights @ below) for weights in batches])
    return Estimate(float(above.sum() / below.sum()), *bootstrap.interval(ratios, len(below)) or ())
