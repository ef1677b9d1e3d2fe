"""A user's SQL computes on one row, and does nothing else."""

import polars as pl
import pytest

from highbeam.detection.conditions import parse_condition, parse_value
from highbeam.formats.row_sql import FUNCTIONS

ROWS = pl.DataFrame(
    {"x": [7, -3, None], "y": [2.5, 0.5, 1.0], "name": ["it's", "From a", None], "a b": [1, 2, 3]}
)


def computed(expression):
    return ROWS.select(expression).to_series().to_list()


@pytest.mark.parametrize(
    "sql",
    [
        "abs(x) < 5 AND y BETWEEN 0 AND 1 OR NOT x IS NULL",
        "x NOT IN (1, 7) OR x NOT BETWEEN -3 AND 0",
        "(x IS NOT NULL) = (y > 1)",
        "x IS NOT NULL AND y > 1",
        "x IS DISTINCT FROM 7",
        "(x > 0) IS NOT TRUE",
        "x == 7 OR x <=> NULL OR x != x",
        "x / 2 > 3 OR x // 2 = -1 AND x % 2 <> 0",
        "x - -1 > .5e1 AND (x & 1) = 1",
        "log10(y) < 0 AND log(y, 2) = -1 AND log2(y) = -1",
        "name = 'it''s' OR name = '\\' OR name || '!' = 'From a!'",
        "name LIKE 'it%' OR name NOT ILIKE 'from%'",
        "name ~ 'ro'",
        "name !~ 'ro'",
        "name ~* '^f'",
        "name ^@ 'it'",
        "name REGEXP 'ro'",
        "starts_with(lower(name), 'from') OR left(name, 1) = substr(name, 2, 1)",
        "CASE WHEN x > 0 THEN y ELSE 0 END > if(x > 0, 1, 2)",
        "CASE x WHEN 7 THEN true ELSE false END",
        "y::int = CAST(x AS double) - 5 OR TRY_CAST(name AS int) = 1",
        "CAST(y / 3 AS float) = y / 3",
        "x::text = '7' AND y::decimal(3, 1) > 1",
        "x::varchar = '7' OR '2020-01-02'::date < DATE '2020-01-01'",
        '"a b" > 1 -- A comment.',
    ],
)
def test_a_condition_means_what_it_does_in_polars(sql):
    assert computed(parse_condition(sql, ROWS.schema)) == computed(pl.sql_expr(sql))


def test_polars_knows_every_allowed_function():
    def is_unknown(name):
        try:
            pl.sql_expr(f"{name}(x)")
        except pl.exceptions.PolarsError as error:
            return "unsupported function" in str(error)
        return False

    assert list(filter(is_unknown, [*FUNCTIONS, "made_up"])) == ["made_up"]


def test_names_ignore_case_and_text_may_hold_any_word():
    condition = parse_condition("NAME = 'From a' OR \"A B\" = 3 OR name = 'select x from y'")
    assert computed(condition) == [False, True, True]


@pytest.mark.parametrize(
    "sql",
    [
        "x IN (VALUES (1) UNION DISTINCT FROM read_csv('{}') SELECT nope)",
        "x IN (SELECT x FROM read_csv('{}'))",
        "x IN (FROM read_csv('{}'))",
        "x = ANY (SELECT 1 FROM '{}')",
        "EXISTS (WITH t AS (FROM read_csv('{}')) SELECT 1)",
        "log(x, 2, (FROM read_csv('{}'))) > 1",
        "x > 1; SELECT * FROM read_csv('{}')",
        "x IN read_csv('{}')",
        "polars_read_csv('{}') > x",
    ],
)
@pytest.mark.parametrize("parse", [parse_condition, parse_value])
def test_sql_that_names_a_file_never_reaches_polars(parse, sql, monkeypatch):
    monkeypatch.setattr(pl, "sql_expr", pytest.fail)
    with pytest.raises(ValueError, match="this is no SQL"):
        parse(sql.format("table.csv"))


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("x > avg(x)", "unknown function 'avg'"),
        ("x[1] > 1", "is not allowed"),
        ("abs(x) OVER (ORDER BY y) > 1", "cannot be read"),
        ("abss(x) > 1", "Did you mean 'abs'"),
        ("x > 1 y", "cannot be read at 'y'"),
        ("x <", "cannot be read at '<'"),
        ("name = 'a", "not closed"),
        (" ", "no SQL condition"),
        ("t.x > 1", "not the name of one column"),
        ('"^.*$" > 1', "not the name of one column"),
        ("1 < 2", "must use a column"),
        ("x + 1", "true or false"),
        ("z > 1", "cannot be computed"),
        ("name > 1", "cannot be computed"),
        pytest.param("(" * 2000 + "x" + ")" * 2000, "nested too deeply", id="deep"),
        pytest.param("x" + "+1" * 4000 + ">0", "too long", id="long"),
    ],
)
def test_a_mistake_is_named(sql, message):
    with pytest.raises(ValueError, match=message):
        parse_condition(sql, ROWS.schema)


def test_a_column_may_have_a_name_that_sql_reserves():
    condition = parse_condition("map IN ('a') AND cross < left AND range = end")
    assert condition.meta.root_names() == ["map", "cross", "left", "range", "end"]


def test_long_lists_are_read():
    assert computed(parse_condition(f"x IN {tuple(range(1000))}")) == [True, False, None]
    assert computed(parse_condition(" OR ".join(f"x = {n}" for n in range(190))))[0]


def test_a_value_is_a_number():
    assert computed(parse_value("abs(X) * y", ROWS.schema)) == [17.5, 1.5, None]
    assert computed(parse_value("x > 0", ROWS.schema)) == [1.0, 0.0, None]
    with pytest.raises(ValueError, match="a number"):
        parse_value("name", ROWS.schema)
