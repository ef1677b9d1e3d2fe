"""The text formats of the keypoint benchmark: `.ini` scenes, `.xf` poses and `.feat` keypoints."""

import configparser
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from highbeam.readers.ply import MAX_COORDINATE
from highbeam.schemas import keypoints
from highbeam.schemas.errors import InputError
from highbeam.storage import files

FEAT_COLUMNS = ("x", "y", "z", "scale", "index", "score")

_Lines = list[tuple[int, str]]


class SceneIni(NamedTuple):
    """The paths as written: the scene's, and each model's with that of its pose."""

    scene: str
    models: list[tuple[str, str]]


def read_ini(path: str) -> SceneIni:
    parser = configparser.ConfigParser(interpolation=None)
    lines = files.read_text(path, keypoints.MAX_INI_BYTES).splitlines()
    try:
        # Stripped, because configparser would join an indented line to the value before it.
        parser.read_file((line.strip() for line in lines), source="INI")
    except configparser.Error as error:
        raise InputError(f"{path}: {' '.join(str(error).split())[:200]}") from None
    entries = {
        (section.strip().upper(), key.upper()): _unquote(text)
        for section in parser.sections()
        for key, text in parser.items(section)
    }

    def value(section: str, key: str) -> str:
        if not entries.get((section, key)):
            raise InputError(f"{path}: [{section}] has no {key}")
        return entries[section, key]

    number = value("MODELS", "NUMBER")
    listed = sum(bool(re.fullmatch(r"MODEL_\d+", key)) for _, key in entries)
    if not listed or number.lstrip("0") != str(listed):
        raise InputError(f"{path}: NUMBER is {number[:40]}, and {listed} models are listed")
    models = [
        (value("MODELS", f"MODEL_{index}"), value("MODELS", f"MODEL_{index}_GROUNDTRUTH"))
        for index in range(listed)
    ]
    return SceneIni(value("SCENE", "PATH"), models)


def _unquote(text: str) -> str:
    """A comment may follow a value, and a quoted path may hold the signs that start one."""
    if quoted := re.match(r"""(["'])(.*?)\1\s*([;#].*)?$""", text):
        return quoted[2]
    return re.split(r"\s[;#]", text)[0].strip()


def read_pose(path: str) -> NDArray[np.float64]:
    """The (4, 4) matrix that maps the model's points, as columns, into the scene."""
    lines = _lines(path, keypoints.MAX_POSE_BYTES)
    if len(lines) != 4:
        raise InputError(f"{path}: {len(lines)} rows, where 4 are expected")
    pose = _numbers(path, lines, columns=4, finite=4)
    if pose.shape != (4, 4):
        raise InputError(f"{path}: {pose.shape[1]} columns, where 4 are expected")
    if not np.allclose(pose[3], [0, 0, 0, 1], atol=1e-6):
        raise InputError(
            f"{path}, line {lines[3][0]}: the last row is {pose[3].tolist()} and not 0 0 0 1, "
            "so the matrix may be transposed"
        )
    return pose


def read_feat(path: str) -> NDArray[np.float64]:
    """The (n, 6) rows of `FEAT_COLUMNS`. An empty file has none. Further columns are ignored."""
    lines = _lines(path, keypoints.MAX_FEAT_BYTES)
    (number, count), *rows = lines or [(1, "0")]
    try:
        announced = float(count)  # NumPy and MATLAB write even a count as 3.0e+00.
    except ValueError:
        raise InputError(
            f"{path}, line {number}: {count[:60]!r} is not the count of keypoints"
        ) from None
    if announced > keypoints.MAX_KEYPOINTS:
        raise InputError(
            f"{path}: {count[:40]} keypoints are over the limit of {keypoints.MAX_KEYPOINTS:,}"
        )
    if announced != len(rows):
        raise InputError(f"{path}: the count is {count[:40]}, and {len(rows)} rows follow")
    return _numbers(path, rows, columns=len(FEAT_COLUMNS), finite=3)[:, : len(FEAT_COLUMNS)]


def _lines(path: str, limit: int) -> _Lines:
    """The lines that are not blank, by number."""
    text = files.read_text(path, limit)
    if max(text.count("\n"), text.count("\r")) > 3 * keypoints.MAX_KEYPOINTS:
        raise InputError(f"{path}: more lines than the limit of {keypoints.MAX_KEYPOINTS:,}")
    stripped = map(str.strip, text.replace(";", " ").splitlines())
    return [(number, line) for number, line in enumerate(stripped, 1) if line]


def _numbers(path: str, lines: _Lines, *, columns: int, finite: int) -> NDArray[np.float64]:
    """Rows of one width, at least `columns`, whose first `finite` values are finite."""
    if not lines:
        return np.empty((0, columns))
    try:
        rows = np.loadtxt([line for _, line in lines], comments=None, ndmin=2)
    except ValueError as error:
        raise InputError(_first_fault(path, lines, columns) or f"{path}: {error}") from None
    if rows.shape[1] < columns:
        raise InputError(_first_fault(path, lines, columns))
    if not (sound := (np.abs(rows[:, :finite]) < MAX_COORDINATE).all(axis=1)).all():
        number, line = lines[sound.argmin()]
        raise InputError(f"{path}, line {number}: {line[:80]!r} holds a value that is not finite")
    return rows


def _first_fault(path: str, lines: _Lines, columns: int) -> str | None:
    """NumPy counts rows from 0 and without the blank ones, which is no help in an editor."""
    width = max(columns, len(lines[0][1].split()))
    for number, line in lines:
        for word in (words := line.split()):
            try:
                float(word)
            except ValueError:
                hint = ". Use spaces between values, and a decimal point" if "," in word else ""
                return f"{path}, line {number}: {word[:40]!r} is not a number{hint}"
        if len(words) != width:
            return f"{path}, line {number}: {len(words)} values, where {width} are expected"
    return None
