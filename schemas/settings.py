"""Validated, frozen configuration, and the settings that benchmarks share."""

import reprlib
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from highbeam.schemas.errors import InputError
from highbeam.schemas.unknown_keys import advise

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
        """Validates `values`. An error names `source`, the wrong keys and how to mend them."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = [_describe(problem, cls) for problem in error.errors()[:_MOST_PROBLEMS]]
            if (more := error.error_count() - _MOST_PROBLEMS) > 0:
                problems.append(f"There are {more:,} more mistakes.")
            raise InputError(f"{source}: {' '.join(problems)}") from None


class Settings(Configuration):
    """A benchmark's settings. The defaults are the official protocol.

    The docstring under a field is its description in `highbeam evaluate BENCHMARK --help`.
    """

    missing_samples: MissingSamples = "block"
    """What to do with a labelled sample that has no predictions: `block` stops the run, `empty`
    scores it as if nothing was predicted, `skip` leaves it out, and `few` acts as `empty` for
    scattered gaps of up to 10% of the samples and otherwise as `block`."""
    accept: tuple[str, ...] = ()
    """The names of checks to overrule, for input that highbeam reports as a likely mistake but that
    you know to be right."""
    independent_samples: bool = False
    """Whether samples that belong to no scene are unrelated to each other, so that
    `highbeam compare` can give confidence intervals for them."""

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
    """What to do with a sample that is in the predictions or the split but not in the labels: the
    choices are those of `missing_samples`, and `empty` counts its predictions as false
    positives."""


def _describe(problem: Mapping[str, Any], model: type[BaseModel]) -> str:
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        advice = advise(model, problem["loc"], are_settings=issubclass(model, Settings))
        return f"unknown key {place!r}. {advice}"
    if problem["type"] == "missing":
        return f"{place!r} is required."
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{place} is {_BRIEFLY.repr(problem['input'])}: {reason}." if place else f"{reason}."
