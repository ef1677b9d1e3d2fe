"""Great Expectations, which takes seconds to import. So only the functions here import it.

They take and return plain data. In a local run, a process of its own runs them.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from highbeam import processes
from highbeam.schemas.errors import InputError, suggest

if TYPE_CHECKING:
    import polars as pl

Expectation = Mapping[str, Any]
"""As Great Expectations saves one: its `type`, `kwargs`, and perhaps `meta` and `severity`."""

_NOT_NULL = "expect_column_values_to_not_be_null"
_ABOUT_NULLS = (
    _NOT_NULL,
    "expect_column_values_to_be_null",
    "expect_column_proportion_of_non_null_values_to_be_between",
)
_ABOUT_THE_SCHEMA = ("expect_column_to_exist", "expect_column_type_to_be")
_ONLY_IN_A_DATABASE = {"like_pattern", "like_pattern_list", "base_query", "other_table_name"}
_SCHEMA_LINKS = ("$ref", "$dynamicRef", "$recursiveRef", "$id", "id")


class Result(NamedTuple):
    """One expectation's. `document` is the library's own JSON, and `offenders` are rows."""

    document: dict[str, Any]
    unjudged: str | None

    @property
    def passed(self) -> bool:
        return bool(self.document["success"])

    @property
    def offenders(self) -> list[int]:
        found = self.document["result"].get("unexpected_index_list") or ()
        return [row for row in found if isinstance(row, int)]


def resolve(expectation: Expectation, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A user's expectation with the suite's `parameters` put in, and with only data as arguments.

    Refuses an unknown type, arguments that it does not take, and any that would run or open a file.
    """
    return processes.call(processes.EXPECTATIONS, _resolve, expectation, parameters)


def validate(table: "pl.DataFrame", expectations: Sequence[Expectation]) -> list[Result]:
    """One result for each, in order. One that has no value to look at does not pass."""
    columns = {each.name: each.to_numpy() for each in table}
    return processes.call(processes.EXPECTATIONS, _validate, columns, expectations)


def _resolve(expectation: Expectation, parameters: Mapping[str, Any]) -> dict[str, Any]:
    import great_expectations as gx

    _require_known(expectation["type"], expectation["kwargs"])
    try:
        arguments = _with_parameters(expectation["kwargs"], parameters)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            built = _build({**expectation, "kwargs": arguments})
    except (ValueError, TypeError, gx.exceptions.GreatExpectationsError) as error:
        raise InputError(" ".join(str(error).split())) from None
    arguments.pop("batch_id", None)  # It names the data that the expectation was last tried on.
    # The library has by now turned a condition of its older, written kind into a structured one.
    arguments.pop("condition_parser", None)
    if condition := getattr(built, "row_condition", None):
        stated = condition if isinstance(condition, str) else _plain(condition.dict())
        _require_data(stated)
        arguments["row_condition"] = stated
    for link in _links(arguments.get("json_schema")):
        if not link.startswith("#"):
            raise InputError(f"its json_schema may point only into itself, and not to {link!r}.")
    return {**expectation, "kwargs": arguments}


def _validate(columns: Mapping[str, Any], expectations: Sequence[Expectation]) -> list[Result]:
    import pandas as pd
    from great_expectations.core.batch import Batch
    from great_expectations.execution_engine import PandasExecutionEngine
    from great_expectations.validator.validator import Validator

    # A data source would do the same at three times the cost, as it saves itself in the context.
    frame = pd.DataFrame(columns)
    validator = Validator(
        PandasExecutionEngine(), data_context=_context(), batches=[Batch(data=frame)]
    )

    def run(expectation: Expectation) -> Any:
        (result,) = validator.graph_validate(
            [_build(expectation).configuration], {"result_format": "COMPLETE"}
        )
        return _plain(result.to_json_dict())

    results = []
    for each in expectations:
        document = run(each)
        unjudged = _error(document)
        if not unjudged and (rows := document["result"]).get("element_count") is not None:
            unjudged = _why_empty(each, rows["element_count"], rows.get("missing_count"))
        elif not unjudged and (count := _count_of_nulls(each)):
            rows = run(count)["result"]
            unjudged = _why_empty(each, rows.get("element_count"), rows.get("unexpected_count"))
        document["success"] = bool(document["success"]) and not unjudged
        results.append(Result(document, unjudged))
    return results


def suite_document(name: str, results: Sequence[Result]) -> dict[str, Any]:
    """What `ExpectationSuiteValidationResult` loads. Of the offenders it has the first twenty."""
    passed, documents = sum(each.passed for each in results), []
    for each in results:
        brief = {
            k: v for k, v in each.document["result"].items() if not k.startswith("unexpected_")
        }
        counts = {
            k: v for k, v in each.document["result"].items() if k.endswith(("count", "percent"))
        }
        documents.append(each.document | {"result": brief | counts})
    return {
        "success": passed == len(results),
        "results": documents,
        "suite_name": name,
        "statistics": {
            "evaluated_expectations": len(results),
            "successful_expectations": passed,
            "unsuccessful_expectations": len(results) - passed,
            "success_percent": 100 * passed / len(results) if results else None,
        },
    }


def _require_known(kind: str, arguments: Mapping[str, Any]) -> None:
    if (known := _arguments_by_type().get(kind.lower())) is None:
        raise InputError(f"unknown expectation {kind!r}. {suggest(kind, _arguments_by_type())}")
    for name in sorted(arguments.keys() - known):
        raise InputError(f"{kind} takes no {name!r}. {suggest(name, known)}")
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
    filled: dict[str, Any] = _plain(build_suite_parameters(_plain(arguments), dict(parameters))[0])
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


def _build(expectation: Expectation) -> Any:
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    return ExpectationConfiguration(**_plain(expectation)).to_domain_obj()


def _plain(value: Any) -> Any:
    """A copy as JSON holds it, so without the NumPy numbers that the library leaves in results."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=lambda each: each.tolist()))


def _error(document: Mapping[str, Any]) -> str | None:
    info = document.get("exception_info") or {}
    for raised in (info, *info.values()):
        if isinstance(raised, dict) and raised.get("raised_exception"):
            return str(raised["exception_message"])
    return None


def _count_of_nulls(expectation: Expectation) -> Expectation | None:
    """An aggregate, such as a sum, does not say how many values it saw. This one counts them."""
    arguments = expectation["kwargs"]
    if "column" not in arguments or expectation["type"].lower() in _ABOUT_THE_SCHEMA:
        return None
    rows = {key: arguments[key] for key in ("column", "row_condition") if key in arguments}
    return {"type": _NOT_NULL, "kwargs": rows}


def _why_empty(expectation: Expectation, rows: int | None, nulls: int | None) -> str | None:
    """The library passes a rule that has no value to look at."""
    if not rows:
        return "there is no such row"
    if rows == nulls and expectation["type"].lower() not in _ABOUT_NULLS:
        return "every value is null"
    return None


@cache
def _context() -> Any:
    """Turns the progress bars off. `get_context` would also replace the caller's own context."""
    from great_expectations.data_context import EphemeralDataContext
    from great_expectations.data_context.types import base

    return EphemeralDataContext(
        base.DataContextConfig(
            store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=base.ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        )
    )
