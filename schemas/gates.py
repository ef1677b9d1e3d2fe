"""Regression gates, and their outcomes."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from highbeam.schemas.settings import Configuration


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


_Limit = Annotated[float, BeforeValidator(_no_boolean)]


def subject_of(slice_name: str | None, metric: str) -> str:
    """The name of a figure, which is a metric of the whole run or of one slice."""
    return metric if slice_name is None else f"{metric} in {slice_name}"


class Gate(Configuration):
    """Limits on one metric, of the whole run or of a slice, in the metric's own unit.

    `min` and `max` bound the candidate's value, and `max_regression` how much worse than the
    baseline it may be. With `significant`, a small regression that may be noise is let through.
    In `metric` and `slice`, `*` stands for any text.
    """

    metric: str
    slice: str | None = None
    min: _Limit | None = None
    max: _Limit | None = None
    max_regression: Annotated[_Limit, Field(ge=0)] | None = None
    significant: bool = False

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if self.min is None and self.max is None and self.max_regression is None:
            raise ValueError("a gate needs min, max or max_regression")
        if self.significant and self.max_regression is None:
            raise ValueError("significant needs max_regression, which may be 0")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self

    @property
    def subject(self) -> str:
        return subject_of(self.slice, self.metric)

    @property
    def rule(self) -> str:
        limits = self.model_dump(include={"min", "max", "max_regression"}, exclude_none=True)
        words = [f"{name} {limit:g}" for name, limit in limits.items()]
        return ", ".join([*words, "significant"] if self.significant else words)


class GateFile(Configuration):
    gates: list[Gate] = Field(min_length=1)


@dataclass(frozen=True)
class GateResult:
    """A gate's outcome for one figure.

    A limit on the regression is skipped only for a night that is itself the baseline. Results that
    were stored without `metric` and `slice` name their figure in `subject` alone.
    """

    subject: str
    rule: str
    outcome: Literal["passed", "failed", "skipped"]
    reason: str
    value: float | None = None
    metric: str | None = None
    slice: str | None = None

    @property
    def failed(self) -> bool:
        return self.outcome == "failed"
