"""The settings `slices` and `metrics`, applied to the columns that a run turns out to have."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from highbeam.detection.conditions import parse_condition
from highbeam.detection.own_metrics import OwnMetric, values_of
from highbeam.detection.settings import SliceRule
from highbeam.detection.sliceable import Sliceable
from highbeam.detection.tags import with_opposites
from highbeam.detection.view import (
    IS_LABEL,
    MATCH_ERRORS,
    OF_PREDICTIONS,
    VIEWED_BOX,
    Side,
    Slicing,
    binned,
    with_errors,
)
from highbeam.formats.tables.kinds import AS_WRITTEN, kind_of, typed_columns
from highbeam.schemas.errors import InputError, suggest

_SHARED = ("class", "sample", "distance", *VIEWED_BOX)
_OUTCOMES = ("score", "kind", "hit", "match", "diagnosis")


class Sliced(NamedTuple):
    """The view with the further columns that the settings use, and every way to slice it.

    Each slicing `of_samples` comes with its value for each sample. `values` has the `values_of`
    each metric of one's own.
    """

    rows: pl.LazyFrame
    of_samples: list[tuple[Slicing, pl.Series]]
    of_objects: list[Slicing]
    values: list[pl.Expr]


def apply_rules(benchmark: Sliceable[Any], records: pl.LazyFrame, samples: pl.DataFrame) -> Sliced:
    """Raises `InputError` for a wrong rule. A rule replaces the built-in slices of its key."""
    settings, rows = benchmark.settings, benchmark.view(records, samples)
    samples = with_opposites(samples)
    described = samples.drop("sample", *benchmark.columns.internal, strict=False)
    categories = (each for each in described if each.dtype in (pl.String, pl.Boolean))
    of_samples = {each.name: (Slicing(each.name, pl.col(each.name)), each) for each in categories}
    built_in = {each.key: each for each in benchmark.slicings()}
    if not (settings.slices or settings.metrics):
        return Sliced(rows, list(of_samples.values()), list(built_in.values()), [])

    # Refuse the columns that the run does not have.
    tags = _typed(samples, keep=("sample", *benchmark.columns.of_samples))
    stored = rows.collect_schema()
    predicted = _predicted(stored, taken={*stored, *tags.columns, *built_in})
    known = [*tags.columns, *stored, *predicted]
    outcomes = {*_OUTCOMES, *benchmark.columns.outcomes}
    for rule in settings.slices:
        _require_sliceable(rule, [*known, *built_in], outcomes)
    measurable = [*known, *MATCH_ERRORS] if set(VIEWED_BOX) <= set(stored) else known
    for metric in settings.metrics:
        _require_known(f"The metric {metric.name!r}", metric.columns, measurable)

    # Add to the view those that it lacks.
    by_object = {rule.key: rule for rule in settings.slices if rule.columns - set(tags.columns)}
    used = {name for rule in (*by_object.values(), *settings.metrics) for name in rule.columns}
    used |= {name + AS_WRITTEN for name in used}
    if errors := used.intersection(MATCH_ERRORS).difference(known):
        rows = with_errors(rows, errors)
    rows = rows.with_columns(
        *_by_sample(benchmark, tags, used, stored),
        *_of_either_side(stored, settings.metrics),
        **{name: predicted[name] for name in used & predicted.keys() - stored.keys()},
    )

    schema, of_objects = rows.collect_schema(), dict(built_in)
    shared = {*_SHARED, *benchmark.columns.of_objects, *tags.columns}
    for rule in settings.slices:
        of_objects.pop(rule.key, None)
        of_samples.pop(rule.key, None)
        if rule.key in by_object:
            side = _side(rule, built_in, shared, predicted)
            needs = () if side else sorted(rule.columns.intersection(stored) - {"class", "sample"})
            of_objects[rule.key] = _slicing(rule, schema, built_in)._replace(side=side, needs=needs)
        else:
            slicing = _slicing(rule, tags.schema, {})
            of_samples[rule.key] = slicing, tags.select(slicing.values).to_series()
    values = [values_of(each, schema) for each in settings.metrics]
    return Sliced(rows, list(of_samples.values()), list(of_objects.values()), values)


def as_text(values: pl.Expr) -> pl.Expr:
    """A whole number reads the same, whatever its type."""
    return values.cast(pl.String).str.replace(r"^(-?\d+)\.0$", "$1")


def _typed(samples: pl.DataFrame, keep: Collection[str]) -> pl.DataFrame:
    """Parses the tags that hold numbers. One with few values is stored as text, for slicing."""
    tags = samples.drop(*keep, strict=False).select(pl.col(pl.String))
    kinds = {tag.name: kind for tag in tags if (kind := kind_of(tag)) != pl.Null}
    return samples.with_columns(typed_columns(kinds))


def _predicted(stored: pl.Schema, taken: Collection[str]) -> dict[str, str]:
    """The stored name of each column of the user's predictions, by the names that rules may use."""
    names = [name for name in stored if name.startswith(OF_PREDICTIONS)]
    short = {name.removeprefix(OF_PREDICTIONS): name for name in names}
    return {n: n for n in names} | {n: name for n, name in short.items() if n not in taken}


def _of_either_side(stored: pl.Schema, metrics: Sequence[OwnMetric]) -> list[pl.Expr]:
    """Where both tables have a column that a metric uses, each object has its own value."""
    used = {name + end for each in metrics for name in each.columns for end in ("", AS_WRITTEN)}
    return [
        pl.when(IS_LABEL).then(name).otherwise(OF_PREDICTIONS + name).alias(name)
        for name in sorted(used.intersection(stored))
        if stored.get(OF_PREDICTIONS + name) == stored[name]
    ]


def _by_sample(
    benchmark: Sliceable[Any], tags: pl.DataFrame, used: set[str], stored: pl.Schema
) -> list[pl.Expr]:
    """The `used` columns of the samples, for each row of the view."""
    key, columns = benchmark.columns.sample_key, benchmark.columns
    names = sorted(used.intersection(tags.columns) - {key, "sample"})
    if both := set(names).intersection(stored).difference(columns.of_samples, columns.internal):
        raise InputError(f"{min(both)} is both a tag and a column of the boxes. Rename the tag.")
    tags = tags.drop_nulls(key)
    return [pl.col(key).replace_strict(tags[key], tags[n], default=None).alias(n) for n in names]


def _require_sliceable(rule: SliceRule, known: list[str], outcomes: set[str]) -> None:
    user, used = f"The slice {rule.key!r}", rule.columns
    if decided := used & outcomes:
        name = min(decided)
        hint = " For a score, set at_score." if name == "score" else ""
        raise InputError(f"{user} uses {name}, which the model decides, and not the data.{hint}")
    _require_known(user, used, [name for name in known if name not in outcomes])


def _require_known(user: str, used: set[str], known: list[str]) -> None:
    if unknown := used.difference(known):
        name = min(unknown)
        hint = suggest(name, [each for each in dict.fromkeys(known) if " " not in each])
        raise InputError(f"{user} uses the unknown column {name!r}. {hint}")


def _side(
    rule: SliceRule, built_in: Mapping[str, Slicing], shared: set[str], predicted: Collection[str]
) -> Side:
    """A column that is neither `shared` nor `predicted` is one that only labels have."""
    one_sided = rule.columns - shared
    if not rule.bins:
        one_sided |= {name for name in rule.by if name in built_in and built_in[name].side}
    of_labels, of_predictions = one_sided.difference(predicted), one_sided.intersection(predicted)
    if of_labels and of_predictions:
        raise InputError(
            f"The slice {rule.key!r} uses {min(of_labels)}, which only labels have, and "
            f"{min(of_predictions)}, which only predictions have."
        )
    if of_predictions:
        return "prediction"
    return "label" if of_labels else None


def _slicing(rule: SliceRule, schema: pl.Schema, built_in: Mapping[str, Slicing]) -> Slicing:
    if rule.where:
        try:
            return Slicing(rule.key, parse_condition(rule.where, schema))
        except ValueError as error:
            raise InputError(f"The slice {rule.key!r} is wrong: {error}.") from None
    parts = {n: built_in[n].values if n in built_in else _category(n, schema) for n in rule.by}
    if rule.bins:
        numeric = [name for name in rule.by if name in schema and schema[name].is_numeric()]
        if not numeric:
            raise InputError(
                f"The slice {rule.key!r} has bins, and no column that holds only numbers."
            )
        # The bins are for the first column of numbers, preferably one without bands of its own.
        name = min(numeric, key=lambda name: name in built_in)
        parts[name] = binned(pl.col(name), rule.bins)
    if len(parts) == 1:
        return Slicing(rule.key, parts[rule.by[0]])

    def spelt(key: str, part: pl.Expr) -> pl.Expr:
        kind = pl.LazyFrame(schema=schema).select(part).collect_schema().dtypes()[0]
        if kind == pl.Boolean:
            return pl.when(part).then(pl.lit(key))
        return f"{key}=" + (as_text(part) if kind.is_numeric() else part.cast(pl.String))

    names = pl.concat_str(map(spelt, parts, parts.values()), separator=" & ")
    return Slicing(rule.key, names, spelt_out=True)


def _category(name: str, schema: pl.Schema) -> pl.Expr:
    """A column whose values are the slices. As written, 2.1 and 2.10 are two."""
    if schema[name].is_nested():
        raise InputError(f"{name} holds several values for each box, and cannot slice them.")
    if not schema[name].is_float():
        return pl.col(name)
    if schema.get(name + AS_WRITTEN) != pl.String:
        return pl.col(name).fill_nan(None)
    return pl.when(pl.col(name).is_not_null()).then(as_text(pl.col(name + AS_WRITTEN)))
