"""Checks on things that are looked at one by one, such as files."""

from collections import Counter, defaultdict
from typing import Literal

from highbeam.schemas.checks import Check, Finding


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

    def findings(self) -> list[Finding]:
        return [
            check.found(self._offenders[check], examined=examined)
            for check, examined in self._examined.items()
        ]
