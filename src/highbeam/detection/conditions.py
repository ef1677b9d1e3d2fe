"""A user's SQL, as a Polars expression that gives one result for each row of a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import polars as pl

from highbeam.formats.tables.kinds import AS_WRITTEN


def parse_value(sql: str, schema: pl.Schema | None = None) -> pl.Expr:
    """A number for each row, such as `abs(x - 2)`. True and false count as 1 and 0.

    A mistake raises `ValueError`. Columns and types are checked only against a `schema`, and with
    one, a NaN in a column is null. Names are folded to lower case, as the columns of tables are.
    """
    value = _parse(sql, "value", schema)
    if schema is not None:
        result = _result_type(value, schema)
        if not (result.is_numeric() or result == pl.Boolean):
            raise ValueError("it needs a value that is a number")
    return value.cast(pl.Float64)


def parse_condition(sql: str, schema: pl.Schema | None = None) -> pl.Expr:
    """True, false or null for each row, such as `x > 2`. In all else it is like `parse_value`."""
    condition = _parse(sql, "condition", schema)
    if schema is not None and _result_type(condition, schema) != pl.Boolean:
        raise ValueError("it needs a condition that is true or false")
    return condition


def _parse(sql: str, what: str, schema: pl.Schema | None) -> pl.Expr:
    with _failing_as(f"this is no SQL {what}"):
        expression = _translate(sql)
    if not (used := expression.meta.root_names()):
        raise ValueError(f"the {what} must use a column")
    if schema is None:
        return expression
    floats = frozenset(name for name in used if name in schema and schema[name].is_float())
    texts = tuple((name, name + AS_WRITTEN) for name in floats if name + AS_WRITTEN in schema)
    return _translate(sql, floats, texts)


@lru_cache(maxsize=2048)
def _translate(
    sql: str, floats: frozenset[str] = frozenset(), texts: tuple[tuple[str, str], ...] = ()
) -> pl.Expr:
    """Cached, since every shard and every class asks for each rule again."""
    # The parser takes a tenth of a second to import, which only runs with SQL should pay.
    from highbeam.formats.row_sql import rewrite

    return pl.sql_expr(rewrite(sql, floats, dict(texts)))


def _result_type(expression: pl.Expr, schema: pl.Schema) -> pl.DataType:
    """Some mistakes show only when Polars computes, so it is given one row of nulls."""
    used = {name: schema[name] for name in expression.meta.root_names() if name in schema}
    with _failing_as("it cannot be computed"):
        return pl.DataFrame(schema=used).clear(1).select(expression).dtypes[0]


@contextmanager
def _failing_as(problem: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, ValueError) as error:
        raise ValueError(f"{problem}: {str(error).splitlines()[0]}") from None
