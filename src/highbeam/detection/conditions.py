"""A user's SQL condition, as a Polars expression over one table's columns."""

import re

import polars as pl

# Polars opens the files of a subquery while it parses it. Every way to name one takes a FROM.
_SUBQUERY = re.compile(r"select.*from|(?<!distinct )\bfrom\b", re.IGNORECASE | re.DOTALL)
_QUOTED_OR_WORD = re.compile(r"""('[^']*')|\w+""")


def parse_condition(where: str) -> pl.Expr:
    """Names are folded to lower case, as the columns of tables are."""
    if _SUBQUERY.search(where):
        raise ValueError("a condition cannot hold a subquery, or the word FROM")
    if max(map(where.count, "(+-*/")) > 200 or len(where.split()) > 1000:
        raise ValueError("the condition is too long")
    try:
        return pl.sql_expr(_QUOTED_OR_WORD.sub(lambda found: found[1] or found[0].lower(), where))
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"this is no SQL condition: {str(error).splitlines()[0]}") from None
