"""A box in JSON. Each field is named after the column that it fills, and renamed to its key."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

from msgspec import Meta, Struct, field

from highbeam.protocols.nuscenes import checks
from highbeam.schemas.checks import Check


class JsonBox(Struct, gc=False, kw_only=True):
    """A detected box. Another task's subclass renames fields, and may add the id `track`."""

    sample: str = field(name="sample_token")
    translation: tuple[float, float, float]
    size: tuple[float, float, float]
    rotation: tuple[float, float, float, float]
    category: str = field(name="detection_name")
    score: float = field(name="detection_score")
    velocity: tuple[float, float] | None = None
    attribute: str | None = field(name="attribute_name", default=None)
    points: Annotated[int, Meta(gt=-(1 << 62), lt=1 << 62)] | None = field(
        name="num_pts", default=None
    )

    MALFORMED: ClassVar[Check] = checks.MALFORMED_BOX
    MISTAKEN: ClassVar[Mapping[str, Check]] = {}
    """By a key that only the boxes of another task have, the check that says so."""
