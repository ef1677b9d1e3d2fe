"""Checks on things that are looked at one by one, such as files."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Literal, TypeVar

from highbeam.schemas.checks import Check, Finding
from highbeam.schemas.errors import InputError

T = TypeVar("T")


class Inspection:
    """Remembers how many things each check saw, and which of them offended."""

    def __init__(self) -> None:
        self._examined: Counter[Check] = Counter()
        self._offenders: defaultdict[Check, list[str]] = defaultdict(list)

    def passes(self, check: Check, offence: str | Literal[False] | None) -> bool:
        """Notes one thing. `offence` names its file, place and value, if it breaks the rule."""
        self._examined[check] += 1
        if offence:
            self._offenders[check].append(offence)
        return not offence

    def attempt(self, check: Check, read: Callable[..., T], *arguments: object) -> T | None:
        """What `read` returns, or None where its `InputError` became the offence.

        One broken file then does not hide the next.
        """
        try:
            value = read(*arguments)
        except InputError as error:
            self.passes(check, str(error))
            return None
        self.passes(check, None)
        return value

    def findings(self) -> list[Finding]:
        return [
            check.found(self._offenders[check], examined=examined)
            for check, examined in self._examined.items()
        ]
