"""The file that `highbeam nightly` reads."""

import datetime
import re
from graphlib import CycleError, TopologicalSorter
from string import Formatter
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, field_validator, model_validator

from highbeam.schemas.errors import suggest
from highbeam.schemas.gates import Gate
from highbeam.schemas.settings import Configuration

BEST_PASSED, LAST_PASSED = AUTOMATIC = "best_passed", "last_passed"
"""The baselines that the job chooses from a model's own history."""

DATE_FIELD = re.compile(r"\{date(?::([^{}]*))?\}")
"""`{date}`, or a form of it such as `{date:%Y%m%d}`."""


class OtherModel(Configuration):
    """As a baseline, that model's run of the same night."""

    model: str


class Defaults(Configuration):
    """The keys that stand at the top of the file for every model, or under one for that one."""

    benchmark: str | None = None
    truth: str | None = None
    split: str | None = None
    predictions: str | None = None
    config: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    baseline: datetime.date | str | OtherModel = Field(BEST_PASSED, union_mode="left_to_right")
    gates: list[Gate] = Field(default_factory=list)
    expectations: list[str] = Field(default_factory=list)
    drift: Literal["warn", "block", "ignore"] = "warn"
    allow_identical: bool = False
    max_age_hours: float | None = Field(None, ge=0)

    @field_validator("expectations", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("baseline", mode="before")
    @classmethod
    def _a_mapping_names_a_model(cls, value: Any) -> Any:
        """Without this, a mistake in the mapping would be reported once for each type."""
        return OtherModel.model_validate(value) if isinstance(value, dict) else value

    @field_validator("predictions")
    @classmethod
    def _names_the_date(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        fields = [field for _, field, _, _ in Formatter().parse(pattern) if field is not None]
        for field in fields:
            if field not in ("date", "model"):
                raise ValueError(f"unknown field {{{field}}}. {suggest(field, ['date', 'model'])}")
        if "date" not in fields:
            raise ValueError("it needs {date}, or every night would find the same predictions")
        pattern.format(date=datetime.date.min, model="")
        return pattern


class Model(Defaults):
    name: str = Field(min_length=1, max_length=64)

    @property
    def baseline_model(self) -> str | None:
        return self.baseline.model if isinstance(self.baseline, OtherModel) else None


class Nightly(Defaults):
    output: str = Field(min_length=1)
    runner_config: str | None = None
    beam_flags: list[str] = Field(default_factory=list)
    timezone: str = "UTC"
    models: list[Model] = Field(min_length=1)

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name != "UTC" and name not in (known := available_timezones()):
            raise ValueError(f"unknown time zone. {suggest(name, sorted(known))}")
        return name

    @model_validator(mode="after")
    def _models_are_whole(self) -> Self:
        names = [model.name.casefold() for model in self.models]
        for model in self.completed_models():
            if names.count(model.name.casefold()) > 1:
                raise ValueError(f"two models are named {model.name!r}")
            for key in ("benchmark", "predictions"):
                if getattr(model, key) is None:
                    raise ValueError(f"model {model.name!r} needs {key!r}, under it or at the top")
        self.in_order()
        return self

    @property
    def zone(self) -> datetime.tzinfo:
        # A slim container has no database of time zones.
        return datetime.UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)

    def in_order(self) -> list[Model]:
        """The completed models, each after the one that is its baseline."""
        models = {model.name: model for model in self.completed_models()}
        order = TopologicalSorter[str]()
        for name, model in models.items():
            if (other := model.baseline_model or name) not in models:
                raise ValueError(f"baseline has no model {other!r}. {suggest(other, models)}")
            order.add(name, *{other} - {name})
        try:
            return [models[name] for name in order.static_order()]
        except CycleError as error:
            names = " and ".join(map(repr, error.args[1][1:]))
            raise ValueError(f"the models {names} are each other's baselines") from None

    def completed_models(self) -> list[Model]:
        """Each model with the defaults. Its gates, settings and suites add to those at the top."""
        return [
            model.model_copy(
                update={
                    key: getattr(self, key)
                    for key in Defaults.model_fields
                    if key not in model.model_fields_set
                }
                | {"gates": self.gates + model.gates, "settings": self.settings | model.settings}
                | {"expectations": self.expectations + model.expectations}
            )
            for model in self.models
        ]
