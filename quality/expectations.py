"""The Great Expectations suites, which give every check its verdict.

The profile that they validate has a row for each part of the data and a column for each check,
holding the number of offenders. Great Expectations takes seconds to import, so only this step does.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

EXPECTATION = "expect_column_sum_to_be_between"


class Column(NamedTuple):
    """A column of a suite's profile, and the most that it may add up to."""

    suite: str
    name: str
    offenders: Sequence[int]
    allowed: int


def validate(columns: Sequence[Column]) -> list[bool]:
    """Whether each column meets its expectation."""
    import great_expectations as gx
    import pandas as pd

    suites: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        suites[column.suite].append(column)
    context, passed = _context(), {}
    for name, members in suites.items():
        profile = pd.DataFrame(
            zip_longest(*(column.offenders for column in members), fillvalue=0),
            columns=[column.name for column in members],
        )
        expectations = [
            gx.expectations.ExpectColumnSumToBeBetween(column=column.name, max_value=column.allowed)
            for column in members
        ]
        batch = context.data_sources.add_pandas(name).read_dataframe(profile)
        for result in batch.validate(gx.ExpectationSuite(name, expectations)).results:
            passed[name, result.expectation_config.kwargs["column"]] = bool(result.success)
    return [passed[column.suite, column.name] for column in columns]


def _context() -> Any:
    """A context that stores nothing, shows no progress bars and sends no analytics."""
    import great_expectations as gx
    from great_expectations.data_context.types import base

    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    return gx.get_context(project_config=config, mode="ephemeral")
