"""The checks on every box, and the rules for a whole run's classes."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from highbeam.detection.headings import ROTATION
from highbeam.detection.settings import folded
from highbeam.protocols.nuscenes import checks
from highbeam.protocols.nuscenes.columns import CENTER, SIZE, VELOCITY
from highbeam.protocols.nuscenes.filters import label_class
from highbeam.protocols.nuscenes.settings import (
    RACK,
    UNSCORED_CATEGORIES,
    FilterSettings,
    NuScenesSettings,
)
from highbeam.schemas.checks import Finding
from highbeam.schemas.profile import CLASSES, Rule


def check_predictions(
    predictions: pl.DataFrame, samples: int, place: pl.Expr, settings: NuScenesSettings
) -> Iterator[Finding]:
    """`place` says where a row stands in its input."""
    yield from check_geometry(predictions, place)
    score, category, attribute = map(pl.col, ("score", "category", "attribute"))
    valid_score = (score.is_finite() & (score >= 0)).fill_null(False)
    yield checks.BAD_SCORE.test(predictions, ~valid_score, show(place, "score", "score"))
    # A class that the map knows is no mistake when only some classes are scored.
    known = {*settings.classes, *settings.category_map.values()} - {RACK}
    yield checks.UNKNOWN_CLASS.test(
        predictions, ~category.is_in(known).fill_null(False), show(place, "class", "category")
    )
    if settings.attributes == "predicted":
        unknown = ~attribute.is_in(["", *settings.attribute_names])
        yield checks.UNKNOWN_ATTRIBUTE.test(
            predictions, unknown, show(place, "attribute", "attribute")
        )
        yield checks.NO_ATTRIBUTE.test(predictions, attribute.is_null(), place)
    yield checks.NO_VELOCITY.test(predictions, pl.col("vx").is_null(), place)
    yield checks.NAN_VELOCITY.test(predictions, pl.any_horizontal(pl.col(VELOCITY).is_nan()), place)

    yield check_box_counts(predictions, samples, place, settings)


def check_labels(
    labels: pl.DataFrame, place: pl.Expr, settings: FilterSettings
) -> Iterator[Finding]:
    """Labels that the category map drops may hold anything."""
    yield from check_geometry(
        labels.filter(label_class(settings).is_in([*settings.classes, RACK])), place
    )
    known = {*settings.category_map, *settings.classes}
    unknown = set(labels["category"].drop_nulls().unique()) - known
    misspelt = [name for name in unknown if folded(name) in map(folded, known)]
    yield checks.MISSPELT_CATEGORY.test(
        labels, pl.col("category").is_in(misspelt), show(place, "category", "category")
    )


def check_label_attributes(
    labels: pl.DataFrame, predictions: pl.DataFrame, place: pl.Expr, settings: NuScenesSettings
) -> Finding:
    """Where no attribute is predicted, the error is 1 whichever of a label's attributes counts."""
    scored = labels.filter(label_class(settings).is_in(settings.classes))
    ambiguous = pl.col("attribute").str.contains(",", literal=True)
    if settings.attributes == "predicted":
        judged = predictions["sample_index"].filter(predictions["attribute"] != "").unique()
        ambiguous &= pl.col("sample_index").is_in(judged.implode())
    return checks.SEVERAL_ATTRIBUTES.test(scored, ambiguous, show(place, "attribute", "attribute"))


def known_categories(settings: FilterSettings) -> Rule:
    known = {*settings.category_map, *settings.category_map.values(), *UNSCORED_CATEGORIES}
    return Rule(
        checks.UNMAPPED_CATEGORY,
        CLASSES,
        "expect_column_values_to_be_in_set",
        {"column": "class", "value_set": sorted({*known, *settings.classes, RACK})},
        pl.format("'{}': {} labels", "class", "labels"),
        lambda table: table.filter(pl.col("labels") > 0),
    )


def rules(settings: NuScenesSettings) -> Iterator[Rule]:
    yield known_categories(settings)
    if settings.mean_over == "all":
        scored = pl.DataFrame({"class": settings.classes})
        yield Rule(
            checks.CLASS_WITHOUT_LABELS,
            CLASSES,
            "expect_column_values_to_be_between",
            {"column": "labels_scored", "min_value": 1},
            pl.col("class"),
            lambda table: scored.join(table, "class", "left", maintain_order="left").fill_null(0),
        )


def check_box_counts(
    predictions: pl.DataFrame, samples: int, place: pl.Expr, settings: FilterSettings
) -> Finding:
    limit = settings.max_boxes_per_sample
    counts = np.bincount(predictions["sample_index"].to_numpy())
    over = predictions.filter(pl.col("sample_index").is_in(np.flatnonzero(counts > limit)))
    last = over.unique("sample_index", keep="last", maintain_order=True)
    return checks.TOO_MANY_BOXES[settings.excess_boxes].found(
        (
            f"{where}: the last of {counts[sample]} boxes in its sample, where the limit is {limit}"
            for where, sample in last.select(place.alias("place"), "sample_index").iter_rows()
        ),
        examined=samples,
    )


def check_geometry(boxes: pl.DataFrame, place: pl.Expr) -> Iterator[Finding]:
    finite = pl.all_horizontal(pl.col(*CENTER, *SIZE, *ROTATION).is_finite()).fill_null(False)
    yield checks.NOT_FINITE.test(
        boxes,
        ~finite | pl.any_horizontal(pl.col(VELOCITY).is_infinite()),
        pl.format(
            "{}: centre {}, size {}, rotation {}, velocity {}",
            place,
            *(_listed(*names) for names in (CENTER, SIZE, ROTATION, VELOCITY)),
        ),
    )
    yield checks.SIZE_NOT_POSITIVE.test(
        boxes, pl.any_horizontal(pl.col(SIZE) <= 0), show(place, "size", *SIZE)
    )
    yield checks.ZERO_QUATERNION.test(boxes, pl.all_horizontal(pl.col(ROTATION) == 0), place)


def show(place: pl.Expr, what: str, *columns: str) -> pl.Expr:
    return pl.format(f"{{}}: {what} is {{}}", place, _listed(*columns))


def _listed(*columns: str) -> pl.Expr:
    values = pl.concat_str(pl.col(columns).cast(pl.String).fill_null("missing"), separator=", ")
    return pl.format("[{}]", values) if len(columns) > 1 else pl.format("'{}'", values)
