"""Users' own suites of expectations on a run's profile."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from math import floor
from typing import Any

import msgspec
import polars as pl
import xxhash

from highbeam.quality.expectations import Expectation, Result, suite_document, validate
from highbeam.quality.vetting import resolve
from highbeam.schemas.checks import EXAMPLES, Judgement, Verdict
from highbeam.schemas.errors import InputError, suggest
from highbeam.schemas.profile import KEYS, METRICS, SAMPLES, TABLES, Profile, Suite
from highbeam.storage import documents, files

MAX_SUITE_BYTES = 4 << 20
MAX_EXPECTATIONS = 2000


class _Expectation(msgspec.Struct):
    type: str
    kwargs: dict[str, Any] = {}
    meta: dict[str, Any] | None = None
    severity: str = "critical"
    description: str | None = None


class _Suite(msgspec.Struct):
    expectations: list[_Expectation]
    name: str = "suite"
    suite_parameters: dict[str, Any] | None = None


def read_suite(path: str) -> Suite:
    """Refuses a misspelt table, expectation or argument, and any argument that is not data."""
    text = files.read_text(path, MAX_SUITE_BYTES)
    saved = documents.decode(text, _Suite, path, "is not a suite as Great Expectations saves one")
    if not 0 < len(saved.expectations) <= MAX_EXPECTATIONS:
        raise InputError(f"{path} must hold from 1 to {MAX_EXPECTATIONS:,} expectations.")
    listed, resolved = msgspec.to_builtins(saved.expectations), []
    for number, each in enumerate(listed, 1):
        try:
            if (table := _table(each)) not in TABLES:
                raise InputError(f"unknown table {table!r}. {suggest(table, TABLES)}")
            resolved.append(resolve(each, saved.suite_parameters or {}))
        except InputError as error:
            raise InputError(f"{path}, expectation {number}: {error}") from None
        except RecursionError:
            raise InputError(f"{path}, expectation {number} is nested too deeply.") from None
    stated = [*listed, saved.suite_parameters] if saved.suite_parameters else listed
    return Suite(path, saved.name, resolved, xxhash.xxh3_64_hexdigest(msgspec.json.encode(stated)))


def require_columns(suite: Suite, known: Mapping[str, Collection[str]]) -> None:
    """Refuses a column that its table lacks, for the `known` tables. There, `*` is any text."""
    for number, each in enumerate(suite.expectations, 1):
        if (names := known.get(table := _table(each))) is None:
            continue
        for name in _columns(each["kwargs"]):
            if name not in names and not any(fnmatchcase(name, n) for n in names if "*" in n):
                raise InputError(
                    f"{suite.path}, expectation {number}: the table {table} has no column "
                    f"{name!r}. {suggest(name, names)}"
                )


def judge_suites(suites: Sequence[Suite], profile: Profile) -> Judgement:
    """`highbeam check` has no metrics, so there an expectation on them warns."""
    verdicts, validations = [], {}
    for number, suite in enumerate(suites, 1):
        require_columns(suite, {name: table.columns for name, table in profile.items()})
        results: list[Result] = []
        for name in TABLES:
            own = [each for each in suite.expectations if _table(each) == name]
            if own and name in profile:
                found = validate(profile[name], own)
                results += found
                verdicts += [
                    _verdict(suite, *pair, profile[name]) for pair in zip(own, found, strict=True)
                ]
            else:
                unscored = Result({"success": False, "result": {}}, "nothing was scored")
                lenient = ({**each, "severity": "warning"} for each in own)
                verdicts += [_verdict(suite, each, unscored, pl.DataFrame()) for each in lenient]
        validations[f"suite-{number}"] = suite_document(suite.name, results)
    return Judgement(verdicts, validations)


def _table(expectation: Expectation) -> str:
    return str((expectation["meta"] or {}).get("table", SAMPLES))


def _columns(arguments: Any) -> Iterator[str]:
    """The columns that an expectation and its row condition read."""
    if isinstance(arguments, list):
        for each in arguments:
            yield from _columns(each)
    elif isinstance(arguments, dict):
        for key in ("column", "other_column", "column_A", "column_B", "column_list"):
            value = arguments.get(key) or []
            for name in value if isinstance(value, list) else [value]:
                yield str(name.get("name") if isinstance(name, dict) else name)
        yield from _columns([arguments.get("row_condition"), arguments.get("conditions")])


def _verdict(
    suite: Suite, expectation: Expectation, result: Result, table: pl.DataFrame
) -> Verdict:
    arguments, found, name = expectation["kwargs"], result.document["result"], _table(expectation)
    columns = list(dict.fromkeys(_columns(arguments)))
    examined = found.get("element_count") or 1
    if result.unjudged:
        examples = [f"It could not be evaluated: {result.unjudged}."]
    elif result.offenders:
        examples = [_row(table, name, row, columns) for row in result.offenders[:EXAMPLES]]
    elif result.passed:
        examples = []
    else:
        examples = [f"The observed value is {found.get('observed_value')}."]
    shown = ", ".join(f"{k}={v}" for k, v in arguments.items() if not isinstance(v, dict))
    rule = expectation["description"] or f"{expectation['type']}({shown})"
    rows = name if "element_count" in found and name != METRICS else f"{name} tables"
    return Verdict(
        name=":".join([expectation["type"], *columns[:1]]),
        suite=suite.name,
        severity="error" if expectation["severity"].lower() == "critical" else "warning",
        passed=result.passed,
        examined=examined,
        failed=found.get("unexpected_count") or (0 if result.passed else examined),
        allowed=floor(round((1 - float(arguments.get("mostly") or 1)) * examined, 9)),
        problem=f"{rows} do not meet: {rule.rstrip('.')}",
        remedy=f"Mend the data, or change that expectation in {suite.path}.",
        examples=tuple(examples),
        expectation=expectation["type"],
    )


def _row(table: pl.DataFrame, name: str, row: int, columns: Sequence[str]) -> str:
    key = KEYS.get(name)
    values = ", ".join(f"{each} is {table[each][row]}" for each in columns if each != key)
    return ": ".join(filter(None, [key and f"{key} {table[key][row]}", values]))
