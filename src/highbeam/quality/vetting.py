"""Vetting a user's expectation, so that judging it runs no code and opens no file.

As in `expectations`, Great Expectations is imported only by the process that does the work.
"""

import warnings
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from highbeam import processes
from highbeam.quality.expectations import Expectation, as_json, build
from highbeam.schemas.errors import InputError, suggest

_ONLY_IN_A_DATABASE = {"like_pattern", "like_pattern_list", "base_query", "other_table_name"}
_SCHEMA_LINKS = ("$ref", "$dynamicRef", "$recursiveRef", "$id", "id")


def resolve(expectation: Expectation, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A user's expectation with the suite's `parameters` put in, and with only data as arguments.

    Refuses an unknown type, arguments that it does not take, and any that would run or open a file.
    """
    return processes.call(processes.EXPECTATIONS, _resolve, expectation, parameters)


def _resolve(expectation: Expectation, parameters: Mapping[str, Any]) -> dict[str, Any]:
    import great_expectations as gx

    _require_known(expectation["type"], expectation["kwargs"])
    try:
        arguments = _with_parameters(expectation["kwargs"], parameters)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            built = build({**expectation, "kwargs": arguments})
    except (ValueError, TypeError, gx.exceptions.GreatExpectationsError) as error:
        raise InputError(" ".join(str(error).split())) from None
    arguments.pop("batch_id", None)  # It names the data that the expectation was last tried on.
    # The library has by now turned a condition of its older, written kind into a structured one.
    arguments.pop("condition_parser", None)
    if condition := getattr(built, "row_condition", None):
        stated = condition if isinstance(condition, str) else as_json(condition.dict())
        _require_data(stated)
        arguments["row_condition"] = stated
    for link in _links(arguments.get("json_schema")):
        if not link.startswith("#"):
            raise InputError(f"its json_schema may point only into itself, and not to {link!r}.")
    return {**expectation, "kwargs": arguments}


def _require_known(kind: str, arguments: Mapping[str, Any]) -> None:
    if (known := _arguments_by_type().get(kind.lower())) is None:
        raise InputError(f"unknown expectation {kind!r}. {suggest(kind, _arguments_by_type())}")
    if unknown := sorted(arguments.keys() - known):
        raise InputError(f"{kind} takes no {unknown[0]!r}. {suggest(unknown[0], known)}")
    if _ONLY_IN_A_DATABASE.intersection(known):
        raise InputError(f"{kind} works only in a database, and the profile is not in one.")


@cache
def _arguments_by_type() -> dict[str, list[str]]:
    import great_expectations as gx
    from pydantic.alias_generators import to_snake

    classes = {to_snake(n): each for n, each in vars(gx.expectations).items() if n[0].isupper()}
    return {
        name: list(each.__fields__) for name, each in classes.items() if name.startswith("expect_")
    }


def _with_parameters(arguments: Mapping[str, Any], parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A parameter may be a sum or product of others. A power could take for ever to compute."""
    from great_expectations.core.suite_parameters import build_suite_parameters, is_suite_parameter

    for value in filter(is_suite_parameter, arguments.values()):
        if not isinstance(value["$PARAMETER"], str) or "^" in value["$PARAMETER"]:
            raise InputError("a $PARAMETER is a name, or names and numbers joined by + - * /.")
    filled: dict[str, Any] = as_json(
        build_suite_parameters(as_json(arguments), dict(parameters))[0]
    )
    if any(map(is_suite_parameter, filled.values())):
        raise InputError("the value of a suite parameter cannot be another $PARAMETER.")
    return filled


def _require_data(condition: Any) -> None:
    """pandas runs a condition as code, which is safe only if the library wrote that code."""
    match condition:
        case {"type": "and" | "or", "conditions": parts}:
            for part in parts:
                _require_data(part)
        case {"type": "comparison" | "column_comparison" | "nullity"}:
            for side in ("column", "other_column"):
                # The library puts a name between backticks, and does not escape those in it.
                if "`" in (name := condition.get(side, {}).get("name", "")):
                    raise InputError(f"a row_condition cannot use {name!r}, which has a backtick.")
            if isinstance(condition.get("parameter"), dict):
                raise InputError("a row_condition compares with values, and not with a $PARAMETER.")
        case _:
            raise InputError(
                "its row_condition is text that pandas would run as code. "
                'Build it with Column instead, as in Column("labels") > 0.'
            )


def _links(schema: Any) -> Iterator[str]:
    """The addresses in a JSON schema, which its validator would open."""
    if isinstance(schema, dict):
        yield from (schema[key] for key in _SCHEMA_LINKS if isinstance(schema.get(key), str))
        schema = list(schema.values())
    if isinstance(schema, list):
        for each in schema:
            yield from _links(each)
