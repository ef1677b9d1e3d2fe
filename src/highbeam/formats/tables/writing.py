"""Tables by sample, stored as a flat table."""

from collections.abc import Mapping

import polars as pl

from highbeam.schemas.errors import InputError
from highbeam.storage import files


def write_part(folder: str, number: int, by_sample: Mapping[str, pl.DataFrame]) -> None:
    """The keys decide `sample`. A table without rows adds nothing, whatever its columns."""
    tables = [
        rows.drop("sample_token", strict=False).with_columns(sample=pl.lit(sample))
        for sample, rows in by_sample.items()
        if rows.height
    ]
    try:
        if tables:
            table = pl.concat(tables, how="diagonal_relaxed")
            files.write(files.join(folder, f"part-{number:05d}.parquet"), table)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The samples' tables differ in a column's type: {error}") from None
