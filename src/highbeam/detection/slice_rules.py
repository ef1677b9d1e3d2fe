"""The setting `slices`, applied to the columns that a run turns out to have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from highbeam.detection.conditions import parse_condition
from highbeam.detection.settings import SliceRule
from highbeam.detection.view import VIEWED_BOX, Slicing, binned
from highbeam.formats.tables.kinds import as_kind, kind_of
from highbeam.schemas.errors import InputError, suggest

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark

_SHARED = ("class", "sample", "distance", *VIEWED_BOX)
_OUTCOMES = ("score", "kind", "hit", "match", "diagnosis")


class Sliced(NamedTuple):
    """The view with the samples' columns that the rules use, and every way to slice it."""

    rows: pl.LazyFrame
    of_samples: list[tuple[Slicing, pl.Series]]
    of_objects: list[Slicing]


def apply_rules(
    benchmark: BoxBenchmark[Any], records: pl.LazyFrame, samples: pl.DataFrame
) -> Sliced:
    """A rule replaces the built-in slices of its key."""
    rows, key = benchmark.view(records, samples), benchmark.columns.sample_key
    flags = (each for each in samples.drop("sample") if each.dtype in (pl.String, pl.Boolean))
    of_samples = {each.name: (Slicing(each.name, pl.col(each.name)), each) for each in flags}
    built_in = {each.key: each for each in benchmark.slicings()}
    of_objects = dict(built_in)
    if benchmark.settings.slices:
        tags = samples.with_columns(
            map(_typed, samples.drop("sample", *benchmark.columns.of_samples, strict=False))
        )
        stored = rows.collect_schema()
    for rule in benchmark.settings.slices:
        used = _columns(rule, [*tags.columns, *stored, *built_in])
        of_objects.pop(rule.key, None)
        of_samples.pop(rule.key, None)
        if used <= set(tags.columns):
            slicing = _slicing(rule, tags.lazy(), {})
            of_samples[rule.key] = slicing, tags.with_columns(values=slicing.values)["values"]
            continue
        known = tags.drop_nulls(key)
        rows = rows.with_columns(
            pl.col(key).replace_strict(known[key], known[name], default=None).alias(name)
            for name in used & set(tags.columns) - {key, "sample"}
        )
        shared = {*_SHARED, *benchmark.columns.of_objects, *tags.columns}
        shared -= {
            n for n in rule.by if n in built_in and built_in[n].labels_only and not rule.bins
        }
        slicing = _slicing(rule, rows, built_in)
        of_objects[rule.key] = slicing._replace(labels_only=not used <= shared)
    return Sliced(rows, list(of_samples.values()), list(of_objects.values()))


def _typed(tag: pl.Series) -> pl.Expr:
    """A tag of few numbers is stored as text."""
    kind = kind_of(tag) if tag.dtype == pl.String else pl.Null
    return pl.col(tag.name) if kind == pl.Null else as_kind(pl.col(tag.name), kind)


def _columns(rule: SliceRule, known: list[str]) -> set[str]:
    used = set(rule.by or parse_condition(str(rule.where)).meta.root_names())
    for name in sorted(used):
        if name in _OUTCOMES:
            raise InputError(
                f"The slice {rule.key!r} uses {name}, which the model decides, and not the data. "
                "For a score, set at_score."
            )
        if name not in known:
            valid = [
                each for each in dict.fromkeys(known) if " " not in each and each not in _OUTCOMES
            ]
            hint = suggest(name, valid)
            raise InputError(f"The slice {rule.key!r} uses the unknown column {name!r}. {hint}")
    return used


def _slicing(rule: SliceRule, rows: pl.LazyFrame, built_in: Mapping[str, Slicing]) -> Slicing:
    try:
        if rule.where:
            return Slicing(rule.key, _condition(rule, rows))
        parts = _parts(rule, rows.collect_schema(), built_in)
        if len(parts) == 1:
            return Slicing(rule.key, parts[0])
        names = [
            pl.when(part).then(pl.lit(key))
            if rows.select(part).collect_schema().dtypes() == [pl.Boolean]
            else f"{key}=" + as_text(part)
            for key, part in zip(rule.by, parts, strict=True)
        ]
        return Slicing(rule.key, pl.concat_str(names, separator=" & "), spelt_out=True)
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The slice {rule.key!r} cannot be computed: {reason}.") from None


def as_text(values: pl.Expr) -> pl.Expr:
    """A whole number reads the same, whatever its type."""
    return values.cast(pl.String).str.replace(r"^(-?\d+)\.0$", "$1")


def _condition(rule: SliceRule, rows: pl.LazyFrame) -> pl.Expr:
    condition = parse_condition(str(rule.where))
    nothing = pl.DataFrame(schema=rows.collect_schema()).clear(1)
    if not condition.meta.root_names() or nothing.select(condition).dtypes != [pl.Boolean]:
        raise InputError(f"The slice {rule.key!r} needs a condition that is true or false.")
    return condition


def _parts(rule: SliceRule, schema: pl.Schema, built_in: Mapping[str, Slicing]) -> list[pl.Expr]:
    """The bins are for the first column of numbers, preferably one without bands of its own."""
    parts = {n: built_in[n].values if n in built_in else pl.col(n) for n in rule.by}
    if rule.bins:
        if not (
            numeric := [name for name in rule.by if name in schema and schema[name].is_numeric()]
        ):
            raise InputError(
                f"The slice {rule.key!r} has bins, and no column that holds only numbers."
            )
        name = min(numeric, key=lambda name: name in built_in)
        parts[name] = binned(pl.col(name), rule.bins)
    return list(parts.values())
