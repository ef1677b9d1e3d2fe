"""The settings of the analysis, which every box benchmark has."""

from collections import Counter
from typing import Annotated, Any, Self
from unicodedata import normalize

import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from highbeam.detection.conditions import parse_condition
from highbeam.detection.own_metrics import OwnMetric
from highbeam.schemas.settings import Configuration, Settings
from highbeam.schemas.slices import SLICE_KEY

MAX_SLICINGS, MAX_OPERATING_POINTS, MAX_OWN_METRICS = 200, 50, 50

METRIC_STEM = pl.col("metric").str.split("/").list.first()
"""The `NAME` of a metric `NAME` or `NAME/CLASS`."""


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def folded(class_name: str) -> str:
    """Classes that differ only in letter case or surrounding space are one class."""
    return normalize("NFC", class_name.strip().casefold())


def _rising(edges: tuple[float, ...]) -> tuple[float, ...]:
    if list(edges) != sorted(set(edges)):
        raise ValueError("the edges must rise")
    return edges


class SliceRule(Configuration):
    """Either `by` columns, of which one may be cut into `bins`, or a `name` and its condition."""

    by: tuple[str, ...] = Field((), max_length=5)
    bins: tuple[float, ...] = Field((), max_length=1000)
    name: str | None = Field(None, pattern=r"^[^*^=][^*=]*$")
    where: str | None = Field(None, max_length=10_000)

    _edges = field_validator("bins")(_rising)

    @field_validator("by", mode="before")
    @classmethod
    def _as_tables_spell_it(cls, value: Any) -> Any:
        return [each.strip().lower() if isinstance(each, str) else each for each in _as_list(value)]

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.by) == bool(self.where) or bool(self.name) != bool(self.where):
            raise ValueError("give either by, or both name and where")
        if self.bins and not self.by:
            raise ValueError("bins needs by")
        if self.where:
            parse_condition(self.where)
        return self

    @property
    def key(self) -> str:
        return self.name or " & ".join(self.by)

    @property
    def columns(self) -> set[str]:
        """The names that it uses."""
        return set(parse_condition(self.where).meta.root_names() if self.where else self.by)


class SliceSettings(Settings):
    """What a user may ask of the common view. None of it changes the benchmark's own figures."""

    sample_tags: str | None = None
    """The path of a table with a `sample` or `scene` column, whose other columns (such as the
    weather) are used to break the results down."""
    distance_bands: tuple[PositiveFloat, ...] = (10.0, 20.0, 30.0, 40.0)
    """The distances from the vehicle, in metres, at which the results are split into bands."""
    min_slice_labels: PositiveInt = 10
    """A result for a part of the data is marked as unreliable if that part has fewer labels than
    this."""
    slices: tuple[SliceRule, ...] = Field((), max_length=MAX_SLICINGS)
    """Further parts of the data to score separately, chosen by a column or by an SQL condition, as
    in `[{by: scene}, {name: near, where: "distance < 20"}]`."""
    metrics: tuple[OwnMetric, ...] = Field((), max_length=MAX_OWN_METRICS)
    """Metrics of your own, computed from the labels and predictions after matching, as in
    `[{name: mean_length, of: length, take: mean}]`."""

    PATHS = frozenset({"sample_tags"})
    NEUTRAL = PATHS | {"distance_bands", "min_slice_labels", "slices", "metrics"}

    _edges = field_validator("distance_bands")(_rising)
    _rules = field_validator("slices", "metrics", mode="before")(_as_list)

    @model_validator(mode="after")
    def _named_once(self) -> Self:
        for key, count in Counter(rule.key for rule in self.slices).items():
            if count > 1:
                raise ValueError(f"{key!r} is sliced twice")
        for name, count in Counter(each.name.lower() for each in self.metrics).items():
            if count > 1:
                raise ValueError(f"there are two metrics named {name!r}")
        return self

    @property
    def used_columns(self) -> set[str]:
        """The names that `slices` and `metrics` use."""
        rules: list[SliceRule | OwnMetric] = [*self.slices, *self.metrics]
        return {name for rule in rules for name in rule.columns}

    def redefined(self, other: "SliceSettings") -> pl.Expr:
        """Whether a figure's `metric` or `slice` has the same name in `other`, and another rule."""
        ours, theirs = ({m.name: (m.of, m.where, m.take) for m in s.metrics} for s in (self, other))
        metrics = [name for name in ours.keys() & theirs if ours[name] != theirs[name]]
        before, now = ({r.name: r.where for r in s.slices if r.name} for s in (self, other))
        slices = [name for name in before.keys() & now if before[name] != now[name]]
        return METRIC_STEM.is_in(metrics) | pl.col("slice").is_in(slices, nulls_equal=True)

    def using(self, columns: set[str]) -> pl.Expr:
        """Whether a figure's `metric` or `slice` is made from any of these columns."""
        metrics = [each.name for each in self.metrics if each.columns & columns]
        keys = [*columns, *(rule.key for rule in self.slices if rule.columns & columns)]
        return METRIC_STEM.is_in(metrics) | SLICE_KEY.is_in(keys, nulls_equal=True)


class DetectionSettings(SliceSettings):
    """Adds the operating points, which need scores."""

    operating_score: float = 0.3
    """The lowest score at which a prediction counts in the report's error counts, confusion matrix
    and worst samples."""
    at_precision: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(
        (), max_length=MAX_OPERATING_POINTS
    )
    """Precisions, such as `[0.9]`, at which to report each class's recall and the score threshold
    that gives it."""
    at_score: tuple[float | dict[str, float], ...] = Field((), max_length=MAX_OPERATING_POINTS)
    """Score thresholds at which to report precision, recall and false positives per sample, as in
    `[0.3]` or `{car: 0.4, bus: 0.3}`."""

    NEUTRAL = frozenset({"operating_score", "at_precision", "at_score"})

    _points = field_validator("at_precision", "at_score", mode="before")(_as_list)

    def scores_of(self, name: str) -> list[float]:
        """The scores of `at_score` that hold for a class."""
        scores = []
        for each in self.at_score:
            by_class = each if isinstance(each, dict) else {name: each}
            scores += [score for key, score in by_class.items() if folded(key) == folded(name)]
        return scores
