"""PLY meshes and point clouds, ASCII or binary.

plyfile parses the header and binary rows. It would take seconds over the ASCII rows of one scan,
so those are read as any other rows of numbers.
"""

import io
import re
from codecs import BOM_UTF8
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from plyfile import PlyData, PlyListProperty, PlyParseError

from highbeam.formats.text_rows import TextRows
from highbeam.schemas.errors import InputError
from highbeam.storage import files

MAX_PLY_BYTES = 512 << 20
MAX_HEADER_BYTES = 1 << 16
MAX_COORDINATE = 1e30
"""Keeps squared distances finite."""

_HEADER_END = re.compile(rb"\nend_header[ \t]*\r?\n|\rend_header[ \t]*\r")
"""The line before tells a lone CR from CRLF, since binary rows may start with an LF."""
_ELEMENT = re.compile(rb"(?m)^element\s+(\S+)\s+(\S+)$")
_CORNERS = ("vertex_indices", "vertex_index")
_SURPLUS = "it holds more rows than its header announces"

_Properties = dict[str, list[NDArray[Any]]]
"""By name: one (n,) array for a number, and for a list an (m, k) array for each length k."""


class Mesh(NamedTuple):
    """`vertices` is (n, 3). `faces` has an (m, k) array of indices for each polygon size k."""

    vertices: NDArray[np.float64]
    faces: list[NDArray[np.int64]]


def read_mesh(path: str) -> Mesh:
    """Raises `InputError` unless the file is whole, with at least one vertex, all finite."""
    content = files.read_bytes(path, MAX_PLY_BYTES)
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            elements = _elements(content, path)
            vertices = _vertices(elements.get("vertex", {}))
        return Mesh(vertices, _faces(elements.get("face", {}), len(vertices)))
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: its header or its ASCII rows hold a byte that is not ASCII"
        ) from None
    except (PlyParseError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: {error}") from None


def _elements(content: bytes, path: str) -> dict[str, _Properties]:
    """The elements that have rows."""
    if not content:
        raise ValueError("it is empty")
    if not (end := _HEADER_END.search(content[:MAX_HEADER_BYTES])):
        raise ValueError(f"it has no PLY header that ends within {MAX_HEADER_BYTES:,} bytes")
    lines = [line.strip() for line in content[: end.end()].removeprefix(BOM_UTF8).splitlines()]
    # Without the comments, in which plyfile would refuse an accent.
    kept = (line for line in lines if line and not line.startswith((b"comment", b"obj_info")))
    header, body = b"\n".join(kept) + b"\n", content[end.end() :]

    layout = PlyData.read(io.BytesIO(_ELEMENT.sub(rb"element \1 0", header)))
    counts = [int(count) for _, count in _ELEMENT.findall(header)]
    for element, count in zip(layout, counts, strict=True):
        if not 0 <= count * max(len(element.properties), 1) <= len(body):
            raise ValueError(
                f"the header announces {count:,} rows of {element.name!r}, "
                f"and only {len(body):,} bytes follow"
            )
    if not layout.text:
        return _binary_elements(header + body)
    rows = TextRows(body.decode("ascii"), path, first_line=len(lines) + 1)
    if len(rows) != sum(counts):
        raise ValueError(_SURPLUS if len(rows) > sum(counts) else "early end-of-file")
    edges = np.cumsum([0, *counts])
    return {
        element.name: _ascii_properties(element, rows, slice(start, stop))
        for element, start, stop in zip(layout, edges, edges[1:], strict=False)
        if stop > start
    }


def _binary_elements(content: bytes) -> dict[str, _Properties]:
    # plyfile reads in bulk only from a file that it can map, and only lists of a known length.
    with TemporaryFile() as copy:
        copy.write(content)
        try:
            copy.seek(0)
            data = PlyData.read(copy, known_list_len={"face": dict.fromkeys(_CORNERS, 3)})
        except PlyParseError:
            copy.seek(0)
            data = PlyData.read(copy)
        if copy.read().strip():
            raise ValueError(_SURPLUS)
    return {
        element.name: {name.lower(): _by_length(element[name]) for name in element.dtype().names}
        for element in data
        if element.count
    }


def _by_length(values: NDArray[Any]) -> list[NDArray[Any]]:
    if values.dtype != object:
        return [values]
    lengths = np.array([len(each) for each in values])
    return [np.stack(list(values[lengths == length])) for length in np.unique(lengths)]


def _ascii_properties(element: Any, rows: TextRows, own: slice) -> _Properties:
    """Steps through the properties, in all the rows at once."""
    widths = rows.widths[own]
    ends = widths.cumsum()
    values, at = rows.numbers(rows.starts[own.start] + np.arange(ends[-1])), ends - widths

    def require(sound: NDArray[np.bool_]) -> None:
        problem = f"this is not a row of {element.name!r} as the header describes it"
        rows.refuse(~sound, lambda _: problem, own.start)

    def take(places: NDArray[Any], dtype: str) -> NDArray[Any]:
        typed = values[places].astype(dtype)
        if typed.dtype.kind != "f" and (typed != values[places]).any():
            raise ValueError(f"a value of {element.name!r} does not fit its type, {typed.dtype}")
        return np.asarray(typed)

    properties = {}
    for each in element.properties:
        require(at < ends)
        if isinstance(each, PlyListProperty):
            lengths = take(at, "i8")
            require((lengths >= 0) & (lengths < ends - at))
            places = [at[lengths == k, None] + np.arange(1, k + 1) for k in np.unique(lengths)]
        else:
            lengths, places = np.zeros_like(at), [at]
        properties[each.name.lower()] = [take(some, each.val_dtype) for some in places]
        at = at + lengths + 1
    require(at == ends)
    return properties


def _vertices(properties: _Properties) -> NDArray[np.float64]:
    if not all(axis in properties for axis in "xyz"):
        raise ValueError("it has no vertices with x, y and z")
    if any(properties[axis][0].ndim != 1 for axis in "xyz"):
        raise ValueError("its coordinates are lists")
    vertices = np.stack([properties[axis][0] for axis in "xyz"], axis=1, dtype=np.float64)
    if not (finite := np.abs(vertices) < MAX_COORDINATE).all():
        row = finite.all(axis=1).argmin()
        raise ValueError(f"vertex {row} is at {vertices[row].tolist()}")
    return vertices


def _faces(properties: _Properties, vertex_count: int) -> list[NDArray[np.int64]]:
    faces = next((properties[name] for name in _CORNERS if name in properties), [])
    if properties and not faces:
        raise ValueError("its faces have no property vertex_indices")
    for each in faces:
        if each.ndim != 2 or each.dtype.kind not in "iu":
            raise ValueError("its faces are not lists of whole numbers")
        if (outside := each[(each < 0) | (each >= vertex_count)]).size:
            raise ValueError(f"a face uses vertex {outside[0]}, of {vertex_count:,} vertices")
    return [np.array(each, np.int64) for each in faces]
