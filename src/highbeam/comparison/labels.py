"""The labels that one run found and the other did not, and the scenes that they lie in."""

from collections.abc import Iterable, Sequence

import polars as pl


def side_by_side(baseline: pl.LazyFrame, candidate: pl.LazyFrame) -> pl.DataFrame:
    """Each label's `outcome`: lost, gained or null. Both runs must have the same labels.

    Labels are paired by their content, since the two truth files may list them in other orders.
    """
    before, after = (
        labels.sort(
            "class", "sample", pl.exclude("class", "sample", "found", "row"), maintain_order=True
        ).collect()
        for labels in (baseline, candidate)
    )
    found, was_found = pl.col("found"), pl.lit(before["found"])
    outcome = (
        pl.when(was_found & ~found)
        .then(pl.lit("lost"))
        .when(found & ~was_found)
        .then(pl.lit("gained"))
    )
    return after.select(outcome.alias("outcome"), pl.exclude("found"))


def lost_and_gained(
    classes: Iterable[pl.DataFrame], unit: str
) -> tuple[pl.DataFrame, pl.DataFrame] | tuple[None, None]:
    """From each class's `side_by_side`: the labels that changed, and the counts in each unit."""
    changed, counts = [], []
    totals = {name: (pl.col("outcome") == name).sum() for name in ("lost", "gained")}
    for labels in classes:
        changed.append(labels.drop_nulls("outcome"))
        counts.append(labels.group_by(unit).agg(labels=pl.len(), **totals))
    if not changed:
        return None, None
    return pl.concat(changed), pl.concat(counts).group_by(unit).sum()


def movers(
    unit: str, names: Sequence[str], influence: Sequence[float] | None, counts: pl.DataFrame | None
) -> pl.DataFrame:
    """The units, those that moved most first: by `influence`, then by labels lost or gained."""
    table, order = pl.DataFrame({unit: names}, {unit: pl.String}), []
    if influence is not None:
        table = table.with_columns(influence=pl.Series(influence).fill_nan(None))
        order.append(pl.col("influence").abs())
    if counts is not None:
        table = table.join(counts, unit, "left", maintain_order="left").with_columns(
            pl.col("labels", "lost", "gained").fill_null(0).cast(pl.Int64)
        )
        order.append(pl.col("lost") + pl.col("gained"))
    if not order:
        return table
    return table.sort(order, descending=True, nulls_last=True, maintain_order=True)
