"""`Objects` files and submissions, cut into spans that workers decode.

A submission is a `.tar.gz` of shards, each a `Submission` message that holds an `Objects`.
"""

import tarfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import polars as pl
from google.protobuf.message import DecodeError

from highbeam.detection.box_tables import BOX
from highbeam.formats.distinct_files import distinct_files
from highbeam.formats.tables import Column
from highbeam.formats.tables.pieces import Piece, TableFile
from highbeam.protocols.waymo.reading.frames import class_of, frame_names
from highbeam.protocols.waymo.reading.messages import RESULTS_FIELD, decode_objects
from highbeam.schemas.errors import InputError
from highbeam.storage import files

SPAN_BYTES = 16 << 20

_WINDOW_BYTES, _STEPS = 1 << 16, 16
_TOP_LEVEL_TAGS = b"\x0a\x12"
_TASK_TAG, _RESULTS_TAG, _HAS_LENGTH = 0x08, RESULTS_FIELD << 3 | 2, 2
_ARCHIVES = (".tar", ".tar.gz", ".tgz")

ReadRange = Callable[[int, int], bytes]


@dataclass(frozen=True)
class ObjectsSpan:
    """The first starts where the objects do, and one that starts between two objects and parses
    also ends between two. So if all of them parse, every cut was right.

    A compressed file or an archive is one span without a `stop`, and is cut as it is read.
    """

    file: TableFile
    start: int = 0
    stop: int | None = None
    weight: float = 1.0

    def read(self, columns: Sequence[Column]) -> Iterator[Piece]:
        for source, start, content in self._parts():
            rows = _decode(content, source, start)
            names = [column.name for column in columns if column.name in rows]
            yield Piece(rows.select(names), names)

    def _parts(self) -> Iterator[tuple[str, int, bytes]]:
        path = self.file.path
        if self.stop is not None:
            yield path, self.start, files.read_range(path, self.start, self.stop)
            return
        whole = _shards(path) if _is_archive(path) else [(path, files.read_bytes(path))]
        for source, content in whole:
            read = partial(_slice, content)
            for start, stop in _cuts(read, len(content), SPAN_BYTES):
                yield source, start, read(start, stop)


def objects_spans(path: str, span_bytes: int = SPAN_BYTES) -> list[ObjectsSpan]:
    """Of a file, an archive, or a folder of files. Shards have any names, and follow by name."""
    sizes = {file.path: file.size for file in files.files_at(path)}
    spans = []
    for each in distinct_files(list(sizes)):
        file = TableFile(each, {})
        if _is_archive(each) or files.is_gzipped(each):
            spans.append(ObjectsSpan(file))
        else:
            cuts = _cuts(partial(files.read_range, each), sizes[each], span_bytes)
            spans += (ObjectsSpan(file, a, b, min((b - a) / span_bytes, 1.0)) for a, b in cuts)
    return spans


def _is_archive(path: str) -> bool:
    return path.lower().endswith(_ARCHIVES)


def _shards(path: str) -> Iterator[tuple[str, bytes]]:
    """Nothing is unpacked to the disk. Hidden files, such as those that macOS adds, are skipped."""
    found = False
    try:
        with files.open_file(path) as stream, tarfile.open(fileobj=stream) as archive:
            for member in archive:
                hidden = member.name.rpartition("/")[2].startswith(".")
                if member.isfile() and not hidden and (shard := archive.extractfile(member)):
                    if member.size > files.MAX_WHOLE_FILE_BYTES:
                        raise InputError(f"{path}: {member.name} is too large. Unpack the archive.")
                    found = True
                    yield f"{path}: {member.name}", shard.read()
            # tarfile takes a damaged header for the end, and gzip checks its sum only at the end.
            while rest := archive.fileobj.read(SPAN_BYTES):
                if rest.strip(b"\0"):
                    raise tarfile.ReadError("data follows the last member")
    except (tarfile.TarError, EOFError) as error:
        raise InputError(f"{path} is cut short or damaged: {error}. Pack it again.") from None
    if not found:
        raise InputError(f"{path} holds no file.")


def _decode(content: bytes, source: str, start: int) -> pl.DataFrame:
    try:
        objects = decode_objects(content)
        known = (*_TOP_LEVEL_TAGS, _TASK_TAG, _RESULTS_TAG)
        if content and objects.is_empty() and content[0] not in known:
            raise DecodeError
        return _as_rows(objects)
    except (DecodeError, pl.exceptions.ComputeError):
        raise InputError(
            f"{source} is cut short, damaged, or no Waymo Objects or Submission file: the part "
            f"from byte {start:,} does not parse. Write or copy it again."
        ) from None


def _slice(content: bytes, start: int, stop: int) -> bytes:
    return content[start:stop]


def _cuts(read: ReadRange, size: int, span_bytes: int) -> list[tuple[int, int]]:
    """The ranges of a file's bytes that each parse by themselves."""
    if size <= span_bytes:
        return [(0, size)]
    first, last = _submitted_objects(read(0, _WINDOW_BYTES)) or (0, size)
    if last > size or size - last > _WINDOW_BYTES or _submitted_objects(read(last, size)):
        # It is cut short, or several submissions in one. The parser is the judge of both.
        return [(0, size)]
    guesses = (_next_boundary(read, at) for at in range(first + span_bytes, last, span_bytes))
    return list(pairwise([first, *sorted({cut for cut in guesses if cut and cut < last}), last]))


def _submitted_objects(head: bytes) -> tuple[int, int] | None:
    """Where the `Objects` of a `Submission` lies. Only numbers and texts come before it."""
    at = 0
    while at < len(head):
        tag, (value, at) = head[at], _varint(head, at + 1)
        if tag == _RESULTS_TAG:
            return at, at + value
        at += value if tag & 7 == _HAS_LENGTH else 0
    return None


def _varint(content: bytes, at: int) -> tuple[int, int]:
    """A number in protobuf's form of seven bits a byte, and where it ends."""
    value = 0
    for count, byte in enumerate(content[at : at + 10]):
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value, at + count + 1
    return 0, len(content)


def _next_boundary(read: ReadRange, offset: int) -> int | None:
    """The end of a run of entries. A run that starts within an object fails, or falls into step."""
    window = read(offset, offset + _WINDOW_BYTES)
    for start in (at for at, byte in enumerate(window) if byte == _TOP_LEVEL_TAGS[0]):
        at: int | None = start
        for _ in range(_STEPS):
            at = None if at is None else _after_entry(window, at)
        if at is not None and _after_entry(window, at):
            return offset + at
    return None


def _after_entry(window: bytes, at: int) -> int | None:
    """An entry is its tag, its length, and its content."""
    if at + 3 > len(window) or window[at] not in _TOP_LEVEL_TAGS:
        return None
    length, start = _varint(window, at + 1)
    return start + length


def _as_rows(objects: pl.DataFrame) -> pl.DataFrame:
    """A field that is absent is 0, but for the score, which is then 1."""
    numbers = objects.select(
        pl.col("context_name").fill_null(b"").cast(pl.String),
        pl.col("frame_timestamp_micros", "camera_name").fill_null(0),
    )
    return objects.select(
        *frame_names(numbers),
        class_of(pl.col("type").fill_null(0)),
        pl.col(BOX).fill_null(0),
        pl.col("score").fill_null(1).cast(pl.Float64),
        pl.col("overlap_with_nlz").fill_null(0) != 0,
        pl.col("difficulty").fill_null(0),
        points=pl.col("num_points").fill_null(0),
    )
