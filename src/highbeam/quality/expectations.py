"""Great Expectations, which takes seconds to import. So only the functions here import it.

They take and return plain data. In a local run, a process of its own runs them.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from highbeam import processes

if TYPE_CHECKING:
    import polars as pl

Expectation = Mapping[str, Any]
"""As Great Expectations saves one: its `type`, `kwargs`, and perhaps `meta` and `severity`."""

BETWEEN = "expect_column_values_to_be_between"
NOT_NULL = "expect_column_values_to_not_be_null"
_ABOUT_NULLS = (
    NOT_NULL,
    "expect_column_values_to_be_null",
    "expect_column_proportion_of_non_null_values_to_be_between",
)
_ABOUT_THE_SCHEMA = ("expect_column_to_exist", "expect_column_type_to_be")


class Result(NamedTuple):
    """An expectation's result as the library's own JSON, and why it could not be judged, if so."""

    document: dict[str, Any]
    unjudged: str | None

    @property
    def passed(self) -> bool:
        return bool(self.document["success"])

    @property
    def offenders(self) -> list[int]:
        """The numbers of the rows that do not meet it."""
        found = self.document["result"].get("unexpected_index_list") or ()
        return [row for row in found if isinstance(row, int)]


def validate(table: "pl.DataFrame", expectations: Sequence[Expectation]) -> list[Result]:
    """One result for each, in order. One that has no value to look at does not pass."""
    columns = {each.name: each.to_numpy() for each in table}
    return processes.call(processes.EXPECTATIONS, _validate, columns, expectations)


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
            [build(expectation).configuration], {"result_format": "COMPLETE"}
        )
        return as_json(result.to_json_dict())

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
    passed = sum(each.passed for each in results)
    return {
        "success": passed == len(results),
        "results": [
            each.document | {"result": _brief(each.document["result"])} for each in results
        ],
        "suite_name": name,
        "statistics": {
            "evaluated_expectations": len(results),
            "successful_expectations": passed,
            "unsuccessful_expectations": len(results) - passed,
            "success_percent": 100 * passed / len(results) if results else None,
        },
    }


def _brief(result: Mapping[str, Any]) -> dict[str, Any]:
    """Without the complete lists of offenders, but with their counts."""
    short = {key: each for key, each in result.items() if not key.startswith("unexpected_")}
    return short | {key: each for key, each in result.items() if key.endswith(("count", "percent"))}


def build(expectation: Expectation) -> Any:
    """The library's object for an expectation."""
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    return ExpectationConfiguration(**as_json(expectation)).to_domain_obj()


def as_json(value: Any) -> Any:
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
    return {"type": NOT_NULL, "kwargs": rows}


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
