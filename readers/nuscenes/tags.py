"""A user's table of sample tags. Each of its columns slices the run."""

import polars as pl

from highbeam.metrics.center_distance.slices import OBJECT_KEYS
from highbeam.readers.tables import read_small_table
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError
from highbeam.schemas.nuscenes import checks
from highbeam.schemas.nuscenes.settings import NuScenesSettings

MAX_TAG_VALUES = 2000

_KEYS = {"sample": "sample", "sample_token": "sample", "scene": "scene"}
_RESERVED = {"position", "ego_x", "ego_y", "ego_yaw", "stored_index", *OBJECT_KEYS}


def slice_keys(settings: NuScenesSettings) -> list[str]:
    """What a run can be sliced by."""
    tags = _read_tags(settings.sample_tags).columns if settings.sample_tags else []
    return ["night", "rain", "location", "scene", *OBJECT_KEYS, *tags]


def tag_samples(samples: pl.DataFrame, path: str) -> tuple[pl.DataFrame, Finding]:
    """Adds the tags, by `sample` or else by `scene`. A tag replaces a column of the same name.

    Names are lower-cased. A column of only true and false is one slice, like `night`.
    """
    tags = _read_tags(path)
    names = tags.columns
    if not (key := next((name for name in ("sample", "scene") if name in names), None)):
        raise InputError(f"{path} needs a column sample or scene. It has: {', '.join(names)}.")
    tags = tags.with_columns(pl.all().str.strip_chars().replace("", None)).unique(
        maintain_order=True
    )
    if (repeated := tags[key].filter(tags[key].is_duplicated())).len():
        raise InputError(f"{path} tags the {key} {repeated[0]} twice, in different ways.")
    for values in tags.drop(key):
        if values.n_unique() > MAX_TAG_VALUES:
            raise InputError(
                f"{path}: the column {values.name!r} has over {MAX_TAG_VALUES:,} values, and each "
                "would be a slice. Remove the column, or group its values."
            )
        if set(values.drop_nulls().str.to_lowercase()) <= {"true", "false"}:
            tags = tags.with_columns(values.str.to_lowercase() == "true")
    untagged = checks.UNTAGGED_SAMPLE.test(
        samples,
        ~pl.col(key).is_in(tags[key].implode()).fill_null(False),
        pl.format("{}: sample {}", pl.lit(path), "sample"),
    )
    own = samples.drop(set(names) - {key}, strict=False)
    return own.join(tags, on=key, how="left", maintain_order="left"), untagged


def _read_tags(path: str) -> pl.DataFrame:
    tags = read_small_table(path)
    names = [_KEYS.get(folded := name.strip().lower(), folded) for name in tags.columns]
    if bad := [n for n in names if n in _RESERVED or "=" in n or names.count(n) > 1]:
        raise InputError(f"{path}: the column name {bad[0]!r} is taken or holds '='. Rename it.")
    tags.columns = names
    return tags
