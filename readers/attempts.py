"""Reading many small files, where one that is broken should not hide the next."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar

from highbeam.schemas.checks import Check, Finding
from highbeam.schemas.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class Attempts:
    """Collects one check's finding, a file at a time."""

    check: Check
    examined: int = 0
    offenders: list[str] = field(default_factory=list)

    def read(self, reader: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
        """The reader's value, or None where its `InputError` became an offender."""
        self.examined += 1
        try:
            return reader(*args, **kwargs)
        except InputError as error:
            self.offenders.append(str(error))
            return None

    def expect(self, holds: object, otherwise: str) -> bool:
        self.examined += 1
        if not holds:
            self.offenders.append(otherwise)
        return bool(holds)

    def finding(self) -> Finding:
        return self.check.found(self.offenders, examined=self.examined)
