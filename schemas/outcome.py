"""How a graph ended."""

from dataclasses import dataclass, field

from highbeam.schemas.checks import Verdict

OUTCOME = "outcome.json"


@dataclass(frozen=True)
class Outcome:
    """Why a graph published nothing. It leaves this in its staging, for its launcher."""

    unreadable: str | None = None
    checks: list[Verdict] = field(default_factory=list)
