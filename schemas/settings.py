"""Validated, frozen configuration, and the settings that benchmarks share."""

import reprlib
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from highbeam.schemas.errors import InputError, suggest

MissingSamples = Literal["block", "few", "empty", "skip"]
"""For a sample that one side lacks: stop, score it as empty, or leave it out. `few` is `empty` for
up to a tenth of the samples, and `block` for more, or for a whole scene."""

TimeUnit = Literal["s", "ms", "us", "ns"]

_MOST_PROBLEMS = 10
_BRIEFLY = reprlib.Repr()
_BRIEFLY.maxlevel, _BRIEFLY.maxstring = 2, 200


class Configuration(BaseModel):
    """Anything that a user writes in a file or on the command line. Unknown keys are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: object, source: str) -> Self:
        """Validates `values`. An error names `source`, the wrong keys and the nearest valid one."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = [_describe(problem, cls) for problem in error.errors()[:_MOST_PROBLEMS]]
            if (more := error.error_count() - _MOST_PROBLEMS) > 0:
                problems.append(f"There are {more:,} more mistakes.")
            raise InputError(f"{source}: {' '.join(problems)}") from None


class Settings(Configuration):
    """A benchmark's settings. The defaults are the official protocol."""

    missing_samples: MissingSamples = "block"
    accept: tuple[str, ...] = ()
    """The recognised mistakes that are meant, by the names of their checks."""
    independent_samples: bool = False
    """Whether samples without a scene may be resampled one by one."""

    NEUTRAL: ClassVar[frozenset[str]] = frozenset({"accept", "independent_samples"})
    """The settings that leave the official figures as they are. A subclass lists only its own."""

    REDEFINES: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The settings that change the meaning of some metrics alone, with patterns of their names."""

    PATHS: ClassVar[frozenset[str]] = frozenset()
    """The settings that name a file or a folder."""

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        for parent in (each for each in cls.__bases__ if issubclass(each, Settings)):
            cls.NEUTRAL, cls.PATHS = cls.NEUTRAL | parent.NEUTRAL, cls.PATHS | parent.PATHS

    @field_validator("accept", mode="before")
    @classmethod
    def _one_or_several(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    def rules(self) -> dict[str, str]:
        """Where the official evaluator has revisions, which one each metric follows, in words."""
        return {}

    def departures(self) -> dict[str, Any]:
        """The settings whose value takes this run away from the official protocol."""
        official = type(self)().model_dump(mode="json")
        return {
            name: value
            for name, value in self.model_dump(mode="json").items()
            if name not in self.NEUTRAL and value != official[name]
            # Where a few samples may be missing, only `skip` changes what a figure means.
            if official[name] != "few" or value == "skip"
        }


class TableSettings(Settings):
    """For tables, which have no row for a sample without objects."""

    missing_samples: MissingSamples = "few"
    unlabelled_samples: MissingSamples = "few"
    """For a sample that the predictions or the split have, and the truth does not."""


def _describe(problem: Mapping[str, Any], model: type[BaseModel]) -> str:
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"unknown key {place!r}. {suggest(str(problem['loc'][-1]), _keys(model))}"
    if problem["type"] == "missing":
        return f"{place!r} is required."
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{place} is {_BRIEFLY.repr(problem['input'])}: {reason}." if place else f"{reason}."


def _keys(annotation: object) -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from _keys(field.annotation)
    for argument in get_args(annotation):
        yield from _keys(argument)
