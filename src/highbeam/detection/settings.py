"""The settings of the analysis, which every box benchmark has."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from highbeam.detection.conditions import parse_condition
from highbeam.schemas.settings import Configuration, Settings

MAX_SLICINGS, MAX_OPERATING_POINTS = 200, 50


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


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
        return [each.strip().lower() if isinstance(each, str) else each for each in as_list(value)]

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


class DetectionSettings(Settings):
    sample_tags: str | None = None
    distance_bands: tuple[PositiveFloat, ...] = (10.0, 20.0, 30.0, 40.0)
    min_slice_labels: PositiveInt = 10
    operating_score: float = 0.3
    slices: tuple[SliceRule, ...] = Field((), max_length=MAX_SLICINGS)
    at_precision: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(
        (), max_length=MAX_OPERATING_POINTS
    )
    at_score: tuple[float | dict[str, float], ...] = Field((), max_length=MAX_OPERATING_POINTS)

    PATHS = frozenset({"sample_tags"})
    NEUTRAL = PATHS | {"distance_bands", "min_slice_labels", "operating_score"}
    NEUTRAL |= {"slices", "at_precision", "at_score"}

    _edges = field_validator("distance_bands")(_rising)
    _lists = field_validator("slices", "at_precision", "at_score", mode="before")(as_list)

    @field_validator("slices")
    @classmethod
    def _named_once(cls, rules: tuple[SliceRule, ...]) -> tuple[SliceRule, ...]:
        keys = [rule.key for rule in rules]
        for key in (key for key in keys if keys.count(key) > 1):
            raise ValueError(f"{key!r} is sliced twice")
        return rules

    def scores_of(self, name: str) -> list[float]:
        """The scores of `at_score` that hold for a class."""
        scores = (each.get(name) if isinstance(each, dict) else each for each in self.at_score)
        return [score for score in scores if score is not None]
