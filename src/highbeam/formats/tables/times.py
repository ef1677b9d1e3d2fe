"""Times, from the text of a column `timestamp`."""

import polars as pl
from polars.exceptions import ComputeError

from highbeam.schemas.errors import InputError
from highbeam.schemas.settings import TimeUnit

NS_PER_SECOND = 1_000_000_000

_NANOSECONDS = {"s": NS_PER_SECOND, "ms": 1_000_000, "us": 1_000, "ns": 1}


def with_times(rows: pl.DataFrame, unit: TimeUnit | None, source: str) -> pl.DataFrame:
    """Turns `timestamp` into a number, which is seconds for a date, and adds the exact `time_ns`.

    A number has no `time_ns` without its `unit`. A date without a time zone is in UTC.
    """
    text = rows.get_column("timestamp", default=pl.Series(dtype=pl.String).clear(rows.height))
    text = text.str.replace(",", ".", literal=True).set(text.str.to_lowercase() == "nan", None)
    numbers, remedy = text.cast(pl.Float64, strict=False), "Write numbers, or ISO 8601 times."
    if numbers.null_count() == len(text):
        exact = _dates(text)
        numbers = read = exact / NS_PER_SECOND
    elif unit:
        # A float has too few digits for the nanoseconds since 1970.
        scaled = text.cast(pl.Decimal(38, 9), strict=False).to_physical()
        units_per_second = NS_PER_SECOND // _NANOSECONDS[unit]
        read = exact = (scaled // units_per_second).cast(pl.Int64, strict=False)
        if numbers.null_count() == text.null_count():
            remedy = f"That is no time in {unit}. Check the setting timestamp_unit."
    else:
        read, exact = numbers, pl.Series(dtype=pl.Int64).clear(len(text))
    if (unread := text.filter(read.is_null()).drop_nulls()).len():
        raise InputError(f"{source} has the timestamp {unread[0][:60]!r}. {remedy}")
    return rows.with_columns(timestamp=numbers, time_ns=exact)


def require_unit(rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """The result of `with_times`, for a reader that needs `time_ns`."""
    if rows["time_ns"].null_count() > rows["timestamp"].null_count():
        raise InputError(
            f"{source} has numbers for times, and their unit is never guessed. Set timestamp_unit "
            "to s, ms, us or ns."
        )
    return rows


def _dates(text: pl.Series) -> pl.Series:
    """Null unless the year comes first, since 01/02/2026 may be in January or in February."""
    text = text.set(~text.str.contains(r"^\d{4}").fill_null(True), None)
    try:
        return text.str.to_datetime(time_unit="ns", time_zone="UTC", strict=False).cast(pl.Int64)
    except ComputeError:  # No value looks like a date.
        return pl.Series(dtype=pl.Int64).clear(len(text))
