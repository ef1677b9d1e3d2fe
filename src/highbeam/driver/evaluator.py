"""`Evaluator`: what the evaluators of a training loop share, which is their state."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

from highbeam.schemas.benchmark import Benchmark, Metrics, S
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError

Part = TypeVar("Part")

PICKLE_VERSION = 1


class Evaluator(ABC, Generic[S, Part]):
    """Keeps what it has seen as a list of immutable parts, so that merging is joining two lists.

    It pickles as plain data. Our own evaluators set `__module__` to `highbeam`, so that a pickle
    holds no name but the public one.
    """

    benchmark: ClassVar[type[Benchmark[Any]]]

    classes: tuple[str, ...] | None = None
    """The names of the integers in `labels`."""

    def __init__(self, **settings: Any) -> None:
        self.settings: S = self._parse(settings)
        self._parts: list[Part] = []

    @abstractmethod
    def compute(self) -> Metrics:
        """What `metrics.json` would hold for everything seen so far."""

    def merge(self, other: Self) -> Self:
        """Adds what `other` has seen, as if its updates had followed this evaluator's."""
        if type(other) is not type(self) or other._protocol() != self._protocol():
            raise InputError("Only evaluators of one kind and with equal settings can be merged.")
        self._keep(other._parts)
        return self

    def reset(self) -> None:
        """Forgets every update."""
        self._parts = []

    def refuse_blocked(self, findings: Iterable[Finding]) -> None:
        """Raises for the first finding that would block a run, whatever its other samples hold."""
        for finding in findings:
            check = finding.check
            meant = self.benchmark.official or check.name in self.settings.accept
            mistaken = check.severity == "mistake" and not (meant or check.tolerance)
            if finding.blocks or (mistaken and finding.failed):
                raise InputError(
                    f"{finding.failed} of {finding.examined} {check.problem}: "
                    f"{'; '.join(finding.examples)}. {check.remedy}"
                )

    def __getstate__(self) -> dict[str, Any]:
        parts = [self._to_plain(part) for part in self._parts]
        plain = {"settings": self._plain_settings(), "_parts": parts, "version": PICKLE_VERSION}
        return vars(self) | plain

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        version = vars(self).pop("version", None)
        if version is None:  # The first two releases pickled their objects as they were.
            settings = json.loads(json.dumps(state["settings"], default=vars))
            self.settings = self._parse(settings)
            self._parts = [part for old in state["_parts"] for part in self._from_old(old)]
        elif version == PICKLE_VERSION:
            self.settings = self._parse(state["settings"])
            self._parts = [self._from_plain(part) for part in state["_parts"]]
        else:
            raise InputError(
                f"This {type(self).__name__} has format version {version}, and this highbeam reads "
                f"up to {PICKLE_VERSION}. Upgrade highbeam."
            )

    def _keep(self, parts: Sequence[Part]) -> None:
        self._parts += parts

    @abstractmethod
    def _to_plain(self, part: Part) -> Any:
        """A part in Python's built-in types alone."""

    @abstractmethod
    def _from_plain(self, plain: Any) -> Part:
        """The reverse of `_to_plain`."""

    def _from_old(self, old: Any) -> Iterable[Part]:
        """The parts for one update, as the first two releases pickled it."""
        return [old]

    def _parse(self, settings: Mapping[str, Any]) -> S:
        parsed: S = self.benchmark.Settings.parse(settings, type(self).__name__)
        return parsed

    def _plain_settings(self) -> dict[str, Any]:
        """An update is of whole samples, so `missing_samples` has no bearing on an evaluator."""
        return self.settings.model_dump(mode="json", exclude={"missing_samples"})

    def _protocol(self) -> object:
        """What two evaluators must agree on to be merged."""
        return self._plain_settings(), self.classes
