"""KITTI's text files: one a frame, with an object a line."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from highbeam.schemas import kitti
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError
from highbeam.storage import files

_SPELLING = {name.lower(): name for name in kitti.TYPES}
_COMMA_AFTER_TYPE = re.compile(r"\s*[^\s;,]+\s*,")
_SHOWN_CHARACTERS = 40


def read_objects(
    paths: Sequence[str | None], numbers: Sequence[str], limit: int
) -> tuple[pl.DataFrame, list[Finding]]:
    """The objects of some frames, in order, and the findings that name every malformed line.

    The columns are `frame` (an index into `paths`, where None is an empty frame), `file`, `line`
    (from 1), `row` (from 0, without blank lines), `type` in KITTI's spelling, and `numbers`.
    """
    places, types, words, miscounted = [], [], [], []
    for frame, path in enumerate(paths):
        for row, (line, fields) in enumerate(_lines(path, limit) if path else ()):
            if len(fields) == 1 + len(numbers):
                places.append((frame, line, row))
                types.append(_SPELLING.get(fields[0].lower(), fields[0]))
                words += fields[1:]
            else:
                miscounted.append(f"{path}, line {line}: {_miscount(fields, numbers)}")

    parsed = pl.Series(words, dtype=pl.String).cast(pl.Float64, strict=False)
    values = parsed.to_numpy().reshape(-1, len(numbers))
    unusable = ~np.isfinite(values)

    def describe(index: int) -> str:
        (frame, line, _), column = places[index], int(unusable[index].argmax())
        word = words[index * len(numbers) + column][:_SHOWN_CHARACTERS]
        return f"{paths[frame]}, line {line}: {numbers[column]} is {word!r}"

    frames, lines, rows = np.array(places, np.int64).reshape(-1, 3).T
    objects = pl.DataFrame(
        {
            "frame": frames,
            "file": pl.Series(paths, dtype=pl.String).gather(frames),
            "line": lines,
            "row": rows,
            "type": pl.Series(types, dtype=pl.String),
            **dict(zip(numbers, values.T, strict=True)),
        }
    )
    offenders = np.flatnonzero(unusable.any(axis=1)).tolist()
    return objects, [
        kitti.COLUMN_COUNT.found(miscounted, examined=len(places) + len(miscounted)),
        kitti.NOT_FINITE.found(map(describe, offenders), examined=len(places)),
    ]


def _lines(path: str, limit: int) -> list[tuple[int, list[str]]]:
    """The number and the fields of each line that is not blank."""
    text = files.read_text(path, kitti.MAX_FILE_BYTES)
    split = _split_at_delimiters if "," in text or ";" in text else str.split
    lines = [each for each in enumerate(map(split, text.splitlines()), start=1) if each[1]]
    if len(lines) > limit:
        raise InputError(
            f"{path} has {len(lines):,} objects, and the limit is {limit:,} a frame. "
            "Check that the file is one frame's, and drop the lowest scores."
        )
    return lines


def _split_at_delimiters(line: str) -> list[str]:
    """Commas separate only if one follows the type, so a decimal comma never makes two numbers."""
    delimiter = ";" if ";" in line else "," if _COMMA_AFTER_TYPE.match(line) else None
    if delimiter is None:
        return line.split()
    filled = line.strip().rstrip(delimiter)
    return [field.strip() for field in filled.split(delimiter)] if filled else []


def _miscount(fields: Sequence[str], numbers: Sequence[str]) -> str:
    count = f"{len(fields)} columns, not {1 + len(numbers)}"
    if len(fields) == 1 + len(kitti.LABEL_NUMBERS):
        return f"{count}. The score is missing, or this is a label file"
    if len(fields) == 1 + len(kitti.RESULT_NUMBERS):
        return f"{count}. With a score it is a result: are --truth and --predictions swapped?"
    return f"{count}, in {' '.join(fields)[:_SHOWN_CHARACTERS]!r}"
