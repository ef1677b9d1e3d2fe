"""A large JSON object or array, read in parallel and in one pass.

Each worker seeks to what looks like the end of a member, and parses from there to the next worker's
start. That is a guess, since the same text may stand in a string or deeper down. But the first
piece starts where the container does, and a piece that starts between two members and parses also
ends between two. So the parses prove the cuts, one after another. From a piece that does not parse,
the members are walked exactly, until one ends where a later piece starts.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from highbeam.formats.json_members import KEY, SPACE, Container, JsonFile, Member
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Round
from highbeam.storage import files

T = TypeVar("T")

PIECE_BYTES = 16 << 20
_NEAR_BYTES = 1 << 19
"""A cut is nearly always found within this. It is also what is left at the end to be walked."""

_ROW_END = re.compile(rf"\}}(?={SPACE},{SPACE}\{{)".encode())
_ROWS_APART = re.compile(rf"\}}{SPACE}(?P<comma>,){SPACE}\{{".encode())
_LIST_END = re.compile(rf"\}}{SPACE}\]".encode())
_LIST_START = re.compile(
    rf"{SPACE}(?P<comma>,?){SPACE}{KEY}(?P<list>\[(?P<empty>{SPACE}\])?)".encode()
)
_COMMA = re.compile(rf"{SPACE},".encode())


@dataclass(frozen=True)
class JsonPiece:
    """Some consecutive members, with the comma before them unless they are the `first`.

    `walked` lists them, where the cuts are no guess.
    """

    file: JsonFile
    start: int
    stop: int
    first: bool
    walked: Sequence[Member] | None = None

    def as_arrays(self, size: int) -> Iterator[memoryview]:
        """An array's elements, as arrays of their own of about `size` bytes.

        Brackets are written over the commas in one buffer, so parse each before taking the next.
        The cuts are guesses like those between pieces, and the parse proves them.
        """
        text, at = self._read(self.start - 1, self.stop + 1), 0
        if not self.first:
            if not (comma := _COMMA.match(text, 1)):
                raise self.file.malformed(self.start, "expected a comma")
            at = comma.end() - 1
        while at < len(text) - 1:
            cut = _ROWS_APART.search(text, at + size)
            end = cut.start("comma") if cut else len(text) - 1
            text[at], text[end] = b"[]"
            yield text[at : end + 1]
            at = end

    def as_lists(self) -> tuple[memoryview, Sequence[Member]]:
        """The text from `start`, and an object's members, which the caller must go on to parse."""
        text = self._read(self.start, self.stop)
        if self.walked is not None:
            return text, self.walked
        members, at = list[Member](), 0
        while at < len(text):
            gap = _LIST_START.match(text, at)
            end = gap and (gap if gap["empty"] else _LIST_END.search(text, gap.end()))
            if not (gap and end) or bool(gap["comma"]) == (self.first and not at):
                raise self.file.malformed(self.start + at, "expected a key and then its list")
            key, at = self.file.loads(gap["key"], self.start + at), end.end()
            members.append(Member(key, self.start + gap.start("list"), self.start + at))
        return text, members

    def _read(self, start: int, stop: int) -> memoryview:
        # NumPy asks for huge pages, which makes this twice as fast as reading into bytes.
        text = np.empty(stop - start, np.uint8).data
        with files.open_file(self.file.path) as stream:
            stream.seek(start)
            if stream.readinto(text) < len(text):  # type: ignore[attr-defined]
                raise InputError(f"{self.file.name} changed while it was being read.")
        return text


class JsonPieces(NamedTuple, Generic[T]):
    """What was read of each piece, in order, and the document with the container emptied."""

    results: list[T]
    surroundings: Any


def read_pieces(container: Container, read: Callable[[JsonPiece], T]) -> Round[JsonPieces[T]]:
    """One round. `read` must parse all of its piece, and raise `InputError` if that is not JSON.

    It is fast for an array of objects, and for an object of such arrays.
    """
    last = files.stat(container.file.path).size - min(_NEAR_BYTES, PIECE_BYTES)
    offsets = [container.start, *reversed(range(last, container.start, -PIECE_BYTES))]
    return Round(
        [partial(_guess, container, read, *pair) for pair in pairwise(offsets)],
        partial(_prove, container, read),
    )


def _guess(
    container: Container, read: Callable[[JsonPiece], T], *offsets: int
) -> tuple[JsonPiece, T] | None:
    start, stop = (_cut(container, offset) for offset in offsets)
    if start is None or stop is None or start >= stop:
        return None
    piece = JsonPiece(container.file, start, stop, start == container.start)
    try:
        return piece, read(piece)
    except InputError:
        return None  # If the fault is real, the walk finds it too.


def _cut(container: Container, offset: int) -> int | None:
    if offset == container.start:
        return offset
    ending = _LIST_END if container.keyed else _ROW_END
    for length in (_NEAR_BYTES, PIECE_BYTES):
        if found := ending.search(files.read_range(container.file.path, offset, offset + length)):
            return offset + found.end()
    return None


def _prove(
    container: Container, read: Callable[[JsonPiece], T], guesses: list[tuple[JsonPiece, T] | None]
) -> JsonPieces[T]:
    parsed = {guess[0].start: guess for guess in guesses if guess}
    results: list[T] = []
    at = container.start
    while True:
        if at in parsed:
            piece, result = parsed[at]
        else:
            members = []
            for member in container.walk(at):
                members.append(member)
                if member.stop in parsed or member.stop - at >= PIECE_BYTES:
                    break
            if not members:
                return JsonPieces(results, container.surroundings(at))
            piece = JsonPiece(container.file, at, members[-1].stop, at == container.start, members)
            result = read(piece)
        results.append(result)
        at = piece.stop
