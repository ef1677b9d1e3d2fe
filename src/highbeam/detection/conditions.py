"""A user's SQL, as a Polars expression that gives one result for each row of a table."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl


def parse_value(sql: str, schema: pl.Schema | None = None) -> pl.Expr:
    """A number for each row, such as `abs(x - 2)`. True and false count as 1 and 0.

    A mistake raises `ValueError`. Columns and types are checked only against a `schema`. Names are
    folded to lower case, as the columns of tables are.
    """
    value = _parse(sql, "value")
    if schema is not None:
        result = _result_type(value, schema)
        if not (result.is_numeric() or result == pl.Boolean):
            raise ValueError("it needs a value that is a number")
    return value.cast(pl.Float64)


def parse_condition(sql: str, schema: pl.Schema | None = None) -> pl.Expr:
    """True, false or null for each row, such as `x > 2`. In all else it is like `parse_value`."""
    condition = _parse(sql, "condition")
    if schema is not None and _result_type(condition, schema) != pl.Boolean:
        raise ValueError("it needs a condition that is true or false")
    return condition


def _parse(sql: str, what: str) -> pl.Expr:
    # The parser takes a tenth of a second to import, which only runs with SQL should pay.
    from highbeam.formats.row_sql import rewrite

    with _failing_as(f"this is no SQL {what}"):
        expression = pl.sql_expr(rewrite(sql))
    if not expression.meta.root_names():
        raise ValueError(f"the {what} must use a column")
    return expression


def _result_type(expression: pl.Expr, schema: pl.Schema) -> pl.DataType:
    """Some mistakes show only when Polars computes, so it is given one row of nulls."""
    with _failing_as("it cannot be computed"):
        return pl.DataFrame(schema=schema).clear(1).select(expression).dtypes[0]


@contextmanager
def _failing_as(problem: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, ValueError) as error:
        raise ValueError(f"{problem}: {str(error).splitlines()[0]}") from None
