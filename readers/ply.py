"""PLY meshes and point clouds, ASCII or binary.

plyfile reads a stream one value at a time, which takes seconds a scan. So it parses the header,
NumPy takes the rows in bulk where every list is a triangle, and plyfile reads whatever else there
is, or says what is wrong with it.
"""

import io
import re
import warnings
from codecs import BOM_UTF8
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from plyfile import PlyData, PlyListProperty, PlyParseError

from highbeam.schemas.errors import InputError
from highbeam.storage import files

MAX_PLY_BYTES = 512 << 20
MAX_HEADER_BYTES = 1 << 16
MAX_COORDINATE = 1e30
"""Keeps squared distances finite."""

_Elements = dict[str, NDArray[Any]]


class Mesh(NamedTuple):
    """`vertices` is (n, 3). `faces` has an (m, k) array of indices for each polygon size k."""

    vertices: NDArray[np.float64]
    faces: list[NDArray[np.int64]]


def read_mesh(path: str) -> Mesh:
    """Raises `InputError` unless the file is whole, with at least one vertex, all finite."""
    content = files.read_bytes(path, MAX_PLY_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):
            elements = _elements(*_split(content))
            vertices = _vertices(elements)
        return Mesh(vertices, _faces(elements, len(vertices)))
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: its header or its ASCII rows hold a byte that is not ASCII"
        ) from None
    except (PlyParseError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: {error}") from None


def _split(content: bytes) -> tuple[bytes, bytes]:
    """The header, without the comments in which plyfile would refuse an accent, and the body."""
    end = re.search(rb"(?m)^end_header[ \t]*\r?\n", content[:MAX_HEADER_BYTES])
    if not end:
        raise ValueError(f"it has no PLY header that ends within {MAX_HEADER_BYTES:,} bytes")
    lines = [line.strip() for line in content[: end.end()].removeprefix(BOM_UTF8).splitlines()]
    kept = (line for line in lines if line and not line.startswith((b"comment", b"obj_info")))
    return b"\n".join(kept) + b"\n", content[end.end() :]


def _elements(header: bytes, body: bytes) -> _Elements:
    layout = PlyData._parse_header(io.BytesIO(header))
    for element in layout:
        if not 0 <= element.count * max(len(element.properties), 1) <= len(body):
            raise ValueError(
                f"the header announces {element.count:,} rows of {element.name!r}, "
                f"and only {len(body):,} bytes follow"
            )
    stream = io.BytesIO(body)
    try:
        elements = {element.name: _in_bulk(element, layout, stream) for element in layout}
        surplus = bool(stream.read().strip())
    except ValueError:
        stream = io.BytesIO(header + body)
        elements = {element.name: element.data for element in PlyData.read(stream, mmap=False)}
        surplus = (
            sum(1 for line in body.splitlines() if line.strip()) > sum(map(len, elements.values()))
            if layout.text
            else bool(stream.read().strip())
        )
    if surplus:
        raise ValueError("it holds more rows than its header announces")
    return elements


def _in_bulk(element: Any, layout: Any, stream: io.BytesIO) -> NDArray[Any]:
    fields: list[Any] = []
    for each in element.properties:
        if isinstance(each, PlyListProperty):
            length, value = each.list_dtype(layout.byte_order)
            fields += [(f"{each.name} length", length), (each.name, value, 3)]
        else:
            fields.append((each.name, each.dtype(layout.byte_order)))
    dtype = np.dtype(fields)
    if not element.count:
        return np.empty(0, dtype)
    if layout.text:
        lines = islice(filter(bytes.strip, stream), element.count)
        rows = np.loadtxt(lines, dtype, comments=None, ndmin=1)
    else:
        rows = np.frombuffer(stream.read(element.count * dtype.itemsize), dtype)
    lengths = [rows[name] for name, *_ in fields if name.endswith(" length")]
    if len(rows) != element.count or any((length != 3).any() for length in lengths):
        raise ValueError("not rows of one size")
    return rows


def _columns(elements: _Elements, element: str) -> _Elements:
    rows = elements.get(element, np.empty(0))
    return {name.lower(): rows[name] for name in rows.dtype.names or ()}


def _vertices(elements: _Elements) -> NDArray[np.float64]:
    columns = _columns(elements, "vertex")
    if not all(axis in columns and columns[axis].size for axis in "xyz"):
        raise ValueError("it has no vertices with x, y and z")
    vertices = np.stack([columns[axis] for axis in "xyz"], axis=1).astype(np.float64)
    if vertices.ndim != 2:
        raise ValueError("its coordinates are lists")
    if not (finite := np.abs(vertices) < MAX_COORDINATE).all():
        row = finite.all(axis=1).argmin()
        raise ValueError(f"vertex {row} is at {vertices[row].tolist()}")
    return vertices


def _faces(elements: _Elements, vertex_count: int) -> list[NDArray[np.int64]]:
    columns = _columns(elements, "face")
    polygons = columns.get("vertex_indices", columns.get("vertex_index", np.empty(0)))
    if not len(polygons):
        if len(elements.get("face", ())):
            raise ValueError("its faces have no property vertex_indices")
        return []
    if polygons.dtype == object:
        sizes = np.array([len(polygon) for polygon in polygons])
        faces = [np.stack(list(polygons[sizes == size])) for size in np.unique(sizes)]
    else:
        faces = [polygons]
    for each in faces:
        if each.ndim != 2 or each.dtype.kind not in "iu":
            raise ValueError("its faces are not lists of whole numbers")
        if (outside := each[(each < 0) | (each >= vertex_count)]).size:
            raise ValueError(f"a face uses vertex {outside[0]}, of {vertex_count:,} vertices")
    return [each.astype(np.int64) for each in faces]
