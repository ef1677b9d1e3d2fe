"""The settings of the analysis, which every box benchmark has."""

from pydantic import PositiveFloat, PositiveInt, field_validator

from highbeam.schemas.settings import Settings


class DetectionSettings(Settings):
    sample_tags: str | None = None
    distance_bands: tuple[PositiveFloat, ...] = (10.0, 20.0, 30.0, 40.0)
    min_slice_labels: PositiveInt = 10
    operating_score: float = 0.3

    PATHS = frozenset({"sample_tags"})
    NEUTRAL = frozenset({"sample_tags", "distance_bands", "min_slice_labels", "operating_score"})

    @field_validator("distance_bands")
    @classmethod
    def _rising(cls, edges: tuple[float, ...]) -> tuple[float, ...]:
        if list(edges) != sorted(set(edges)):
            raise ValueError("distance_bands must rise")
        return edges
