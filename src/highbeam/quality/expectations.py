"""Great Expectations, which takes seconds to import. So only the functions here do.

Importing it beside the job saves no time, as an import holds Python's lock, and costs memory.
"""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec
import polars as pl

from highbeam.schemas.errors import InputError, suggest

Expectation = Mapping[str, Any]
"""As Great Expectations saves one: its `type`, `kwargs`, and perhaps `meta` and `severity`."""

_ONE_AT_A_TIME = threading.Lock()
"""Great Expectations keeps its context in a global."""
_ABOUT_NULLS = ("expect_column_values_to_be_null", "expect_column_values_to_not_be_null")


class Result(NamedTuple):
    """One expectation's. `document` is the library's own JSON, and `offenders` are rows."""

    document: dict[str, Any]
    unjudged: str | None

    @property
    def passed(self) -> bool:
        return bool(self.document["success"]) and not self.unjudged

    @property
    def offenders(self) -> list[int]:
        found = self.document["result"].get("unexpected_index_list") or ()
        return [row for row in found if isinstance(row, int)]


def require_known(expectation: Expectation) -> None:
    """Refuses an unknown type, and arguments that its class does not take."""
    import great_expectations as gx
    from pydantic.alias_generators import to_snake

    classes = {
        to_snake(n): each for n, each in vars(gx.expectations).items() if n.startswith("Expect")
    }
    classes = {name: each for name, each in classes.items() if name.startswith("expect_")}
    if (kind := expectation["type"]).lower() not in classes:
        raise InputError(f"unknown expectation {kind!r}. {suggest(kind, classes)}")
    arguments = classes[kind.lower()].schema()["properties"]
    for name in expectation["kwargs"].keys() - arguments.keys():
        raise InputError(f"{kind} takes no {name!r}. {suggest(name, arguments)}")
    try:
        _build(expectation)
    except (ValueError, TypeError, gx.exceptions.GreatExpectationsError) as error:
        raise InputError(" ".join(str(error).split())) from None


def validate(table: pl.DataFrame, expectations: Sequence[Expectation]) -> list[Result]:
    import pandas as pd

    frame = pd.DataFrame({each.name: each.to_numpy() for each in table})
    with _context() as context:
        batch = context.data_sources.add_pandas("profile").read_dataframe(frame)
        documents = [
            batch.validate(_build(each), result_format="COMPLETE").to_json_dict()
            for each in expectations
        ]
    results = [Result(each, _why_unjudged(each)) for each in documents]
    for result in results:
        result.document["success"] = result.passed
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


def _build(expectation: Expectation) -> Any:
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    copy = msgspec.json.decode(msgspec.json.encode(expectation))
    return ExpectationConfiguration(**copy).to_domain_obj()


def _why_unjudged(document: Mapping[str, Any]) -> str | None:
    """The library passes a rule that has no value to look at."""
    info, result = document.get("exception_info") or {}, document["result"]
    for raised in (info, *info.values()):
        if isinstance(raised, dict) and raised.get("raised_exception"):
            return str(raised["exception_message"])
    if (rows := result.get("element_count")) == 0:
        return "there is no such row"
    if rows and rows == result.get("missing_count"):
        return (
            None
            if document["expectation_config"]["type"] in _ABOUT_NULLS
            else "every value is null"
        )
    return None


@contextmanager
def _context() -> Iterator[Any]:
    """A context that stores nothing, shows no progress bars and sends no analytics."""
    import great_expectations as gx
    from great_expectations.data_context.types import base

    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    with _ONE_AT_A_TIME:
        yield gx.get_context(project_config=config, mode="ephemeral")
