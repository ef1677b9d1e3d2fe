"""What the user asks of a reader, and what the reader has to say in return."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from highbeam.schemas.errors import InputError, suggest


@dataclass(frozen=True)
class Request:
    """The options are the command's flags. `notes` counts, by sentence, what a user must know."""

    path: str
    scene: str | None = None
    frame: str | None = None
    cuboid: str | None = None
    calibration: str | None = None
    topic: str | None = None
    poses: str | None = None
    pose_topic: str | None = None
    map_frame: str | None = None
    notes: Counter[str] = field(default_factory=Counter)

    def say(self, sentence: str) -> None:
        """Notes something that has no count."""
        self.notes[sentence] = 0


def choose(found: Iterable[str], asked: str | None, *, place: str, what: str, flag: str) -> str:
    """The name that was asked for, or else the only one there is."""
    names = sorted(set(found))
    if not names:
        raise InputError(f"{place} has no {what}.")
    if asked is None and len(names) > 1:
        listed = ", ".join(map(repr, names))
        raise InputError(f"{place} has more than one {what}: {listed}. Choose with {flag}.")
    if asked is not None and asked not in names:
        raise InputError(f"{place} has no {what} named {asked!r}. {suggest(asked, names)}")
    return names[0] if asked is None else asked
