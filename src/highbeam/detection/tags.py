"""A user's table of sample tags. Each of its columns slices the run."""

from collections.abc import Collection

import polars as pl

from highbeam.detection.checks import UNTAGGED_SAMPLE
from highbeam.formats.tables import OTHERS, Column, read_small_table
from highbeam.formats.tables.kinds import NUMBERS, as_kind, kind_of
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError

MAX_TAG_VALUES = 2000
MOST_NUMBERS = 20
"""With more different ones, a column of numbers is a measurement, and not a category."""

_KEYS = (
    Column("sample", pl.String, required=False, aliases=["sample_token"]),
    Column("scene", pl.String, required=False),
)
OPPOSITES = {"night": "day", "rain": "dry"}
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}


def tag_samples(
    samples: pl.DataFrame, path: str, reserved: Collection[str], identifiers: Collection[str]
) -> tuple[pl.DataFrame, Finding]:
    """Adds the tags, by `sample` or else by `scene`. A tag replaces a column of the same name.

    Names are lower-cased. A column of flags is one slice, like `night`. A column of many
    numbers stays numbers, unless it is among the `identifiers`, as `scene` is.
    """
    tags = read_tags(path, reserved)
    names = tags.columns
    if not (key := next((name for name in ("sample", "scene") if name in names), None)):
        raise InputError(f"{path} needs a column sample or scene. It has: {', '.join(names)}.")
    if key not in samples.columns:
        raise InputError(f"{path} tags by scene, and the truth names no scenes. Tag by sample.")
    tags = tags.with_columns(pl.all().str.strip_chars().replace("", None))
    tags = tags.filter(pl.any_horizontal(pl.all().is_not_null())).unique(maintain_order=True)
    if tags[key].has_nulls():
        cells = filter(None, tags.filter(pl.col(key).is_null()).row(0))
        raise InputError(f"{path} has a row without a {key}: {', '.join(cells)}. Fill it in.")
    if (repeated := tags[key].filter(tags[key].is_duplicated())).len():
        raise InputError(f"{path} tags the {key} {repeated[0]} twice, in different ways.")
    conditions = {*OPPOSITES, *OPPOSITES.values()}
    for values in tags.drop(key):
        if (
            values.n_unique() > MOST_NUMBERS
            and values.name not in identifiers
            and kind_of(values) in NUMBERS
        ):
            tags = tags.with_columns(as_kind(pl.col(values.name), pl.Float64))
            continue
        if values.n_unique() > MAX_TAG_VALUES:
            raise InputError(
                f"{path}: the column {values.name!r} has over {MAX_TAG_VALUES:,} values, and each "
                "would be a slice. Remove the column, or group its values."
            )
        flags = _FLAGS | ({"1": True, "0": False} if values.name in conditions else {})
        if set((folded := values.str.to_lowercase()).drop_nulls()) <= set(flags):
            tags = tags.with_columns(folded.replace_strict(flags, return_dtype=pl.Boolean))
    untagged = UNTAGGED_SAMPLE.test(
        samples,
        ~pl.col(key).is_in(tags[key].implode()).fill_null(False),
        pl.format("{}: sample {}", pl.lit(path), "sample"),
    )
    own = samples.drop(set(names) - {key}, strict=False)
    return own.join(tags, on=key, how="left", maintain_order="left"), untagged


def with_opposites(samples: pl.DataFrame) -> pl.DataFrame:
    """Puts `day` after `night`, and `dry` after `rain`, unless a tag has that name."""
    for name, opposite in OPPOSITES.items():
        if samples.schema.get(name) == pl.Boolean and opposite not in samples:
            after = samples.get_column_index(name) + 1
            samples = samples.clone().insert_column(after, ~samples[name].alias(opposite))
    return samples


def read_tags(path: str, reserved: Collection[str] = ()) -> pl.DataFrame:
    tags = read_small_table(path, [*_KEYS, OTHERS])
    if bad := [name for name in tags.columns if name in reserved or set(name) & set("=*^")]:
        raise InputError(
            f"{path}: the column name {bad[0]!r} is taken, or holds =, * or ^. Rename it."
        )
    return tags.drop(key.name for key in _KEYS if tags[key.name].is_null().all())
