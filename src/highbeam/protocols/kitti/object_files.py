"""KITTI's text files: one per frame, with one object per line."""

import re
from collections.abc import Sequence

import polars as pl

from highbeam.protocols.kitti import checks
from highbeam.protocols.kitti import settings as kitti
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError
from highbeam.storage import files

_SPELLING = {name.lower(): name for name in kitti.TYPES}
_SHOWN_CHARACTERS = 40
_LABEL_COLUMNS, _RESULT_COLUMNS = 1 + len(kitti.LABEL_NUMBERS), 1 + len(kitti.RESULT_NUMBERS)

_TEXT, _FIELDS = pl.col("text"), pl.col("fields")
_COLUMNS = _FIELDS.list.len()
_PLACE = pl.format("{}, line {}", "file", "line")


def read_objects(
    paths: Sequence[str | None], numbers: Sequence[str], limit: int
) -> tuple[pl.DataFrame, list[Finding]]:
    """The objects of some frames, in order, and the findings that name every malformed line.

    The columns are `frame` (an index into `paths`, where None is an empty frame), `file`, `line`
    (from 1), `row` (from 0, without blank lines), `type` in KITTI's spelling, and `numbers`.
    A label may have a score too, which is left out.
    """
    lines = _lines(paths, limit)
    expected = 1 + len(numbers)
    fits = _COLUMNS.is_in([expected, _RESULT_COLUMNS])
    words = {
        name: _FIELDS.list.get(column, null_on_oob=True)
        for column, name in enumerate(("type", *kitti.RESULT_NUMBERS))
    }
    kind = words["type"].str.to_lowercase().replace_strict(_SPELLING, default=words["type"])
    objects = lines.filter(fits).with_columns(
        kind.alias("type"),
        *(words[name].cast(pl.Float64, strict=False).alias(name) for name in kitti.RESULT_NUMBERS),
    )
    objects = _without_unscored_nan(objects)
    faults = {name: ~pl.col(name).is_finite().fill_null(False) for name in numbers}
    first_fault = pl.coalesce(
        pl.when(fault).then(pl.format(f"{name} is '{{}}'", words[name].str.head(_SHOWN_CHARACTERS)))
        for name, fault in faults.items()
    )
    findings = [
        checks.COLUMN_COUNT.test(lines, ~fits, _PLACE + _miscount(expected)),
        checks.NOT_FINITE.test(
            objects, pl.any_horizontal(faults.values()), _PLACE + ": " + first_fault
        ),
    ]
    if "score" not in numbers:
        scored = pl.col("score") != pl.col("score").round()
        findings.append(
            checks.SCORED_LABELS.test(objects, scored, pl.format("{}: {}", _PLACE, "score"))
        )
    return objects.select("frame", "file", "line", "row", "type", *numbers), findings


def _without_unscored_nan(objects: pl.DataFrame) -> pl.DataFrame:
    """An object of a type that is not scored needs no 3D box. One of zeros overlaps nothing."""
    box = ("h", "w", "l", "x", "y", "z", "ry")
    kept = pl.col("type").is_in(kitti.CLASSES) | pl.all_horizontal(pl.col(box).is_finite())
    return objects.with_columns(pl.when(~kept).then(0.0).otherwise(n).alias(n) for n in box)


def _lines(paths: Sequence[str | None], limit: int) -> pl.DataFrame:
    """The place and the `fields` of each line that is not blank."""
    texts = [_read_frame(path, limit) if path else "" for path in paths]
    frames = pl.LazyFrame({"file": paths, "text": texts}, {"file": pl.String, "text": pl.String})
    return (
        frames.with_columns(_TEXT.str.split("\n"), frame=pl.int_range(pl.len()))
        .with_columns(line=pl.int_ranges(1, _TEXT.list.len() + 1))
        .explode("text", "line")
        .with_columns(_TEXT.str.strip_chars())
        .filter(_TEXT.str.contains(r"[^\s;]"))
        .with_columns(row=pl.int_range(pl.len()).over("frame"), fields=_split())
        .collect()
    )


def _read_frame(path: str, limit: int) -> str:
    text = files.read_text(path, kitti.MAX_FILE_BYTES).replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") >= limit and (count := len(re.findall(r"[^\s;].*", text))) > limit:
        raise InputError(
            f"{path} has {count:,} objects, and the limit is {limit:,} per frame. "
            "Check that the file is one frame's, and drop the lowest scores."
        )
    return text


def _split() -> pl.Expr:
    """Commas separate only if one follows the type, so a decimal comma never makes two numbers."""
    semicolons, commas = _TEXT.str.contains(";", literal=True), _TEXT.str.contains(r"^[^\s,]+\s*,")
    delimited = pl.when(semicolons).then(_TEXT).when(commas).then(_TEXT.str.replace_all(",", ";"))
    return pl.coalesce(
        delimited.str.strip_chars_end(";").str.replace_all(r"\s*;\s*", ";").str.split(";"),
        _TEXT.str.replace_all(r"\s{2,}|[^\S ]", " ").str.split(" "),
    )


def _miscount(expected: int) -> pl.Expr:
    swapped = (
        ". The score is missing, or this is a label file: are --truth and --predictions swapped?"
    )
    cause = (
        pl.when(_COLUMNS == _LABEL_COLUMNS)
        .then(pl.lit(swapped))
        .otherwise(pl.format(", in '{}'", _TEXT.str.head(_SHOWN_CHARACTERS)))
    )
    return pl.format(f": {{}} columns, not {expected}{{}}", _COLUMNS, cause)
