"""The independent units that samples fall into."""

import polars as pl


def units_of(samples: pl.DataFrame, unit: str) -> pl.Series:
    """Each sample's unit: its entry in the column `unit`, or else the sample itself."""
    given = [pl.col(unit).cast(pl.String)] if unit in samples.columns else []
    return samples.with_columns(pl.coalesce(*given, "sample").alias(unit))[unit]


def number_units(units: pl.Series) -> tuple[list[str], pl.Series]:
    """The distinct names in order, and each entry's place among them."""
    return units.unique().sort().to_list(), units.rank("dense").cast(pl.Int64) - 1
