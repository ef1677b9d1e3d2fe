"""The members of a large JSON object or array, read one after another by Python's own parser.

Every member must itself be a list or an object. This is the exact way through a file, and names any
fault in it. `json_pieces` is the fast one.
"""

import codecs
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import xxhash

from highbeam.schemas.errors import InputError
from highbeam.storage import files

MAX_MEMBER_BYTES = 64 << 20
MAX_OUTER_BYTES = 4 << 20
"""The most text before or after the container, such as a submission's `meta`."""
MAX_GAP_BYTES = 1 << 16
"""The most text between two members: a comma, a key and white space."""

SPACE = r"[ \t\r\n]*+"
KEY = rf'(?P<key>"(?:[^"\\]|\\.)*+"){SPACE}:{SPACE}'

_WINDOW_BYTES = 1 << 20
_BEFORE_VALUE = re.compile(rf"{SPACE}(?P<comma>,?){SPACE}(?:{KEY})?")
_CUT_TOKEN = re.compile(r"[^]}]{0,9}")  # The longest that the end of a text can cut is -Infinity.
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_PARSER = json.JSONDecoder()


def loads_as_python(text: str, **options: Any) -> Any:
    """Reads Python's bare NaN and Infinity. Half a surrogate pair is a `UnicodeEncodeError`."""
    document = json.loads(text, **options)
    if _SURROGATE.search(text):  # Python admits half a pair, which no table can hold.
        json.dumps(document, ensure_ascii=False).encode()
    return document


class Member(NamedTuple):
    """A key, which is empty in an array, and the byte range of its value."""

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

    def malformed(self, offset: int, reason: object) -> InputError:
        if isinstance(reason, RecursionError):
            return InputError(f"{self.name}, from byte {offset:,}, nests too deeply to be read.")
        return InputError(f"{self.name} is not valid JSON near byte {offset:,}: {reason}.")

    def loads(self, text: bytes, offset: int, **options: Any) -> Any:
        """Parses the text found at `offset`."""
        try:
            return loads_as_python(text.decode("utf-8-sig"), **options)
        except json.JSONDecodeError as error:
            place = offset + len(text) - len(error.doc[error.pos :].encode())
            raise self.malformed(place, error.msg.removesuffix(" at")) from None
        except (ValueError, RecursionError) as error:
            raise self.malformed(offset, error) from None


@dataclass(frozen=True)
class Container:
    """An object or an array. `before` is the file's text up to and with its opening bracket."""

    file: JsonFile
    before: bytes

    @property
    def start(self) -> int:
        return len(self.before)

    @property
    def keyed(self) -> bool:
        """Whether it is an object."""
        return self.before.endswith(b"{")

    def members(self) -> list[Member]:
        """All of them in file order, repeated keys included, if the whole file is valid."""
        members = list(self.walk(self.start))
        self.surroundings(members[-1].stop if members else self.start)
        return members

    def walk(self, at: int) -> Iterator[Member]:
        """The members that follow `at`, which is the container's start or the end of a member."""
        window, keyed = _Window(self.file), self.keyed
        while True:
            gap = _BEFORE_VALUE.match(*window.text_from(at, MAX_GAP_BYTES))
            assert gap  # Each of its parts is optional.
            start = at + len(gap[0])
            following = gap.string[gap.end() : gap.end() + 1]
            if len(gap[0]) >= MAX_GAP_BYTES:
                raise self.file.malformed(at, f"no list follows within {MAX_GAP_BYTES:,} bytes")
            if following in ("]", "}") and not gap["comma"] and not gap["key"]:
                return
            in_order = bool(gap["comma"]) != (at == self.start) and bool(gap["key"]) == keyed
            if following not in ("[", "{") or not in_order:
                raise window.unexpected(at, keyed)
            key = self.file.loads(gap["key"].encode("latin-1"), at) if keyed else ""
            at = window.end_of_value(start, f"the value of {key!r}" if keyed else "an element")
            yield Member(key, start, at)

    def surroundings(self, end: int) -> Any:
        """The document with this container emptied, given where its last member ends."""
        after = files.read_range(self.file.path, end, end + MAX_OUTER_BYTES)
        if len(after) == MAX_OUTER_BYTES:
            raise self.file.malformed(end, f"over {MAX_OUTER_BYTES:,} bytes follow the data's end")

        def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            if len(found := dict(pairs)) < len(pairs):
                raise ValueError(f"a key is repeated among {[key for key, _ in pairs]}")
            return found

        return self.file.loads(self.before + after, end - self.start, object_pairs_hook=unique)


def open_array(path: str, scratch: str) -> Container:
    return _open(path, scratch, b"[")


def open_object(path: str, scratch: str, inside: str | None = None) -> Container:
    """The document's object, or the object under its key `inside`."""
    outer = _open(path, scratch, b"{")
    if inside is None:
        return outer
    file, at = outer.file, outer.start
    text = (head := files.read_range(file.path, 0, MAX_OUTER_BYTES)).decode("latin-1")
    with suppress(ValueError, RecursionError):
        while (gap := _BEFORE_VALUE.match(text, at)) and gap["key"]:
            if json.loads(gap["key"]) == inside and text.startswith("{", gap.end()):
                return Container(file, head[: gap.end() + 1])
            _, at = _PARSER.raw_decode(text, gap.end())
    if len(head) < MAX_OUTER_BYTES:
        file.loads(head, 0)
    raise InputError(
        f'{path} has no object under the key "{inside}" in its first {MAX_OUTER_BYTES:,} bytes. '
        f'The file must have the form {{"{inside}": {{...}}}}.'
    )


def _open(path: str, scratch: str, bracket: bytes) -> Container:
    file = _seekable(path, scratch)
    head = files.read_range(file.path, 0, MAX_GAP_BYTES)
    content = head.removeprefix(codecs.BOM_UTF8).lstrip(b" \t\r\n")
    if not content:
        raise InputError(f"{path} is empty.")
    if not content.startswith(bracket) or b"\0" in content[:4]:
        raise InputError(
            f"{path} must be UTF-8 JSON that begins with {bracket.decode()}, "
            f"but it begins with {repr(content[:20])[1:]}."
        )
    return Container(file, head[: len(head) - len(content) + 1])


def _seekable(path: str, scratch: str) -> JsonFile:
    if not files.is_gzipped(path):
        return JsonFile(path, path)
    copy = files.join(scratch, f"{xxhash.xxh3_64_hexdigest(path.encode())}.json")
    with files.open_file(path, decompress=True) as source, files.create(copy) as target:
        shutil.copyfileobj(source, target, _WINDOW_BYTES)
    return JsonFile(path, copy)


class _Window:
    """A moving part of a file. It is decoded as Latin-1, so that a character is a byte."""

    def __init__(self, file: JsonFile) -> None:
        self._file, self._size = file, files.stat(file.path).size
        self._text, self._start = "", 0

    def text_from(self, at: int, least: int) -> tuple[str, int]:
        """Text with `least` bytes from `at`, or all that are left, and where `at` is in it."""
        if self._start + len(self._text) < min(at + least, self._size):
            content = files.read_range(self._file.path, at, at + least + _WINDOW_BYTES)
            self._text, self._start = content.decode("latin-1"), at
        return self._text, at - self._start

    def end_of_value(self, start: int, what: str) -> int:
        for least in (0, _WINDOW_BYTES, 8 * _WINDOW_BYTES, MAX_MEMBER_BYTES):
            text, index = self.text_from(start, least)
            try:
                _, end = _PARSER.raw_decode(text, index)
            except json.JSONDecodeError as error:
                if not (_CUT_TOKEN.fullmatch(text, error.pos) or "Unterminated" in error.msg):
                    reason = error.msg.removesuffix(" at")
                    raise self._file.malformed(self._start + error.pos, reason) from None
                if self._start + len(text) >= self._size:
                    raise self._truncated() from None
            except (ValueError, RecursionError) as error:
                raise self._file.malformed(start, error) from None
            else:
                if end - index <= MAX_MEMBER_BYTES:
                    return self._start + end
        raise InputError(
            f"{self._file.name}, near byte {start:,}: {what} is larger than the limit of "
            f"{MAX_MEMBER_BYTES:,} bytes."
        )

    def unexpected(self, at: int, keyed: bool) -> InputError:
        rest = files.read_range(self._file.path, at, at + MAX_GAP_BYTES)
        if at + len(rest) >= self._size and not re.search(rb"[]}]", rest):
            return self._truncated()
        found = repr(rest.strip()[:100])[1:]
        if not keyed:
            return self._file.malformed(at, f"expected a comma and then a row, but found {found}")
        return InputError(
            f"{self._file.name}, near byte {at:,}: expected a key and then its list, but found "
            f"{found}. Write [] for a list with nothing in it."
        )

    def _truncated(self) -> InputError:
        return InputError(
            f"{self._file.name} is truncated or malformed: it ends at byte {self._size:,} with a "
            "bracket or a quote still open. Check that it was written and copied in full."
        )
