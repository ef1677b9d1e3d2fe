"""Where the members of a large JSON object or array lie, so that workers can each parse their own.

Every member must itself be a list or an object. The text between members is validated here, and
the members by whoever parses them.
"""

import codecs
import json
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import xxhash

from highbeam.formats.json_brackets import (
    MAX_GAP_BYTES,
    Bracket,
    RangeOutline,
    outline_range,
    settle,
)
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending, Round
from highbeam.storage import files

T = TypeVar("T")

RANGE_BYTES = 16 << 20
MAX_MEMBER_BYTES = 64 << 20
MAX_OUTER_BYTES = 4 << 20
"""The most text before or after the container, such as a submission's `meta`."""
MAX_DEPTH = 100

_SPACE = rb"[ \t\r\n]*+"
_STRING = rb'"(?:[^"\\]|\\.)*+"'
_KEY = re.compile(_SPACE + b"(,?)" + _SPACE + b"(" + _STRING + b")" + _SPACE + b":" + _SPACE)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_TOKEN = re.compile(b"(" + _STRING + b")(" + _SPACE + b":" + _SPACE + rb'(?=\{))?|[][{}"]')


def loads_as_python(text: str, **options: Any) -> Any:
    """Reads Python's bare NaN and Infinity. Half a surrogate pair is a `UnicodeEncodeError`."""
    document = json.loads(text, **options)
    if _SURROGATE.search(text):  # Python admits half a pair, which no table can hold.
        json.dumps(document, ensure_ascii=False).encode()
    return document


class Member(NamedTuple):
    """A key, and the byte range of its value."""

    key: str
    start: int
    stop: int


@dataclass(frozen=True)
class JsonFile:
    """`name` is the user's path, and `path` a seekable copy where that file is compressed."""

    name: str
    path: str

    def read(self, members: Sequence[Member]) -> Iterator[bytes]:
        with files.open_file(self.path) as stream:
            for member in members:
                stream.seek(member.start)
                yield stream.read(member.stop - member.start)

    def malformed(self, offset: int, reason: str) -> InputError:
        return InputError(f"{self.name} is not valid JSON near byte {offset:,}: {reason}.")

    def loads(self, text: bytes, offset: int, **options: Any) -> Any:
        """Parses the text found at `offset`."""
        try:
            return loads_as_python(text.decode("utf-8-sig"), **options)
        except json.JSONDecodeError as error:
            place = offset + len(text) - len(error.doc[error.pos :].encode())
            raise self.malformed(place, error.msg.removesuffix(" at")) from None
        except (ValueError, RecursionError) as error:
            raise self.malformed(offset, str(error)) from None


@dataclass(frozen=True)
class JsonObject:
    """An object's members in file order, repeated keys included, and the document around it."""

    file: JsonFile
    members: list[Member]
    outer: dict[str, Any]


@dataclass(frozen=True)
class JsonRows:
    """Consecutive elements of an array."""

    file: JsonFile
    start: int
    stop: int
    first: bool

    def read(self) -> bytes:
        """The elements as an array of their own."""
        text = files.read_range(self.file.path, self.start, self.stop)
        begin = 0
        if not self.first:
            if not (comma := re.match(_SPACE + b",", text)):
                raise self.file.malformed(self.start, "expected a comma")
            begin = comma.end()
        return b"".join([b"[", memoryview(text)[begin:], b"]"])


def index_object(
    path: str, scratch: str, inside: str | None = None, range_bytes: int = RANGE_BYTES
) -> Pending[JsonObject]:
    """The members of the document's object, or of the object under its key `inside`. One round."""
    file = _seekable(path, scratch)
    head = files.read_range(file.path, 0, MAX_OUTER_BYTES)
    opening = _opening(file, head, b"{")
    if inside is not None:
        opening = _opening_under(file, head, inside)
    before = head[: opening + 1]

    def index(brackets: list[Bracket], closing: int) -> JsonObject:
        members = list(_members(file, opening, brackets, closing))
        return JsonObject(file, members, _outer(file, before, closing))

    return _survey(file, opening, range_bytes, index, every_member=True)


def index_array(path: str, scratch: str, range_bytes: int = RANGE_BYTES) -> Round[list[JsonRows]]:
    """The document's array, cut between elements about every `range_bytes`. One round."""
    file = _seekable(path, scratch)
    opening = _opening(file, files.read_range(file.path, 0, MAX_GAP_BYTES), b"[")

    def cut(brackets: list[Bracket], closing: int) -> list[JsonRows]:
        _outer(file, b"[", closing)
        ends = {(each.offset - opening) // range_bytes: each.offset + 1 for each in brackets}
        edges = [opening + 1, *list(ends.values())[:-1], closing]
        for start, stop in pairwise(edges):
            _require_size(file, start, stop - 2 * range_bytes, "an element")
        return [JsonRows(file, start, stop, start == edges[0]) for start, stop in pairwise(edges)]

    return _survey(file, opening, range_bytes, cut, every_member=False)


def _seekable(path: str, scratch: str) -> JsonFile:
    if not path.lower().endswith(".gz"):
        return JsonFile(path, path)
    copy = files.join(scratch, f"{xxhash.xxh3_64_hexdigest(path.encode())}.json")
    with files.open_file(path, decompress=True) as source, files.create(copy) as target:
        shutil.copyfileobj(source, target, RANGE_BYTES)
    return JsonFile(path, copy)


def _opening(file: JsonFile, head: bytes, bracket: bytes) -> int:
    content = head.removeprefix(codecs.BOM_UTF8).lstrip(b" \t\r\n")
    if not content:
        raise InputError(f"{file.name} is empty.")
    if not content.startswith(bracket) or b"\0" in content[:4]:
        raise InputError(
            f"{file.name} must be UTF-8 JSON that begins with {bracket.decode()}, "
            f"but it begins with {repr(content[:20])[1:]}."
        )
    return len(head) - len(content)


def _opening_under(file: JsonFile, head: bytes, key: str) -> int:
    depth = 0
    for token in _TOKEN.finditer(head):
        if token[0] == b'"':
            break  # A string that does not end would be scanned again from each quote inside it.
        if token[1] is None:
            depth += 1 if token[0] in b"[{" else -1
        elif depth == 1 and token[2] and file.loads(token[1], token.start()) == key:
            return token.end()
    if len(head) < MAX_OUTER_BYTES:
        file.loads(head, 0)
    raise InputError(
        f'{file.name} has no object under the key "{key}" in its first {MAX_OUTER_BYTES:,} bytes. '
        f'The file must have the form {{"{key}": {{...}}}}.'
    )


def _survey(
    file: JsonFile,
    opening: int,
    range_bytes: int,
    then: Callable[[list[Bracket], int], T],
    *,
    every_member: bool,
) -> Round[T]:
    """Calls `then` with the brackets of the container's members, and the offset of its end."""
    size = files.stat(file.path).size

    def walk(ranges: list[RangeOutline]) -> T:
        brackets: list[Bracket] = []
        for outline in settle(ranges):
            if outline.greatest_depth > MAX_DEPTH:
                raise InputError(f"{file.name} nests deeper than the limit of {MAX_DEPTH} levels.")
            for bracket in outline.shallowest:
                if bracket.depth < 0:
                    return then(brackets, bracket.offset)
                if bracket.depth == 0:
                    brackets.append(bracket)
        raise InputError(
            f"{file.name} is truncated or malformed: it ends at byte {size:,} with a bracket or a "
            "quote still open. Check that it was written and copied in full."
        )

    return Round(
        [
            partial(outline_range, file.path, start, start + range_bytes, every_member=every_member)
            for start in range(opening + 1, size, range_bytes)
        ],
        walk,
    )


def _members(
    file: JsonFile, opening: int, brackets: list[Bracket], closing: int
) -> Iterator[Member]:
    previous = opening
    for opener, closer in zip(brackets[::2], brackets[1::2], strict=True):
        gap = _gap(file, previous, opener.offset) if opener.gap is None else opener.gap
        key = _KEY.fullmatch(gap)
        if not key or bool(key[1]) == (previous == opening):
            raise _not_a_member(file, previous, gap)
        name = file.loads(key[2], previous)
        _require_size(file, opener.offset, closer.offset, f"the value of {name!r}")
        yield Member(name, opener.offset, closer.offset + 1)
        previous = closer.offset
    if (rest := _gap(file, previous, closing)).strip(b" \t\r\n"):
        raise _not_a_member(file, previous, rest)


def _gap(file: JsonFile, previous: int, following: int) -> bytes:
    if following - previous > MAX_GAP_BYTES:
        raise file.malformed(previous, f"no list follows within {MAX_GAP_BYTES:,} bytes")
    return files.read_range(file.path, previous + 1, following)


def _not_a_member(file: JsonFile, offset: int, text: bytes) -> InputError:
    return InputError(
        f"{file.name}, near byte {offset:,}: expected a key and then its list, but found "
        f"{repr(text.strip()[:100])[1:]}. Write [] for a list with nothing in it."
    )


def _require_size(file: JsonFile, start: int, stop: int, what: str) -> None:
    if stop - start > MAX_MEMBER_BYTES:
        raise InputError(
            f"{file.name}, near byte {start:,}: {what} is larger than the limit of "
            f"{MAX_MEMBER_BYTES:,} bytes."
        )


def _outer(file: JsonFile, before: bytes, closing: int) -> Any:
    """The document with its container emptied."""
    after = files.read_range(file.path, closing, closing + MAX_OUTER_BYTES)
    if len(after) == MAX_OUTER_BYTES:
        raise file.malformed(closing, f"over {MAX_OUTER_BYTES:,} bytes follow the data's end")

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError(f"a key is repeated among {[key for key, _ in pairs]}")
        return found

    return file.loads(before + after, closing - len(before), object_pairs_hook=unique)
