"""A robustness study: its file, and what it finds."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import ConfigDict, Field

from highbeam.protocols.bench2drive.settings import Bench2DriveSettings
from highbeam.schemas.display import Notice
from highbeam.schemas.settings import Configuration

FORMAT_VERSION = 1
MANIFEST = "study.json"
ROUTES = "routes.parquet"
CLEAN = "clean"


class StudyFile(Configuration):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    models: dict[str, Annotated[dict[str, str], Field(min_length=1)]] = Field(min_length=1)
    """For each model and condition, a run folder or the leaderboard's results."""
    truth: str | None = None
    settings: Bench2DriveSettings = Bench2DriveSettings()
    """With `truth`, how results are scored that are not runs yet."""
    latency_ms: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """The latency of the conditions that are not named like `latency_100ms`."""
    replicates: int = Field(default=1000, ge=100, le=100_000)
    seed: int = Field(default=0, ge=0)


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. Each is None where it is undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Trial:
    """One model under one condition. The scores are the run's own, in percent.

    The other figures compare it with the model's clean run, over `routes_paired` routes.
    """

    model: str
    condition: str
    path: str
    latency_ms: float | None
    routes: int
    routes_scored: int
    driving_score: Estimate
    success_rate: float
    routes_paired: int = 0
    retention: Estimate = Estimate()
    relative_degradation: Estimate = Estimate()
    routes_broken: int = 0
    routes_mended: int = 0


@dataclass(frozen=True)
class Study:
    """`study.json`."""

    format_version: int
    run_id: str
    replicates: int
    seed: int
    outcomes: list[Trial]
    warnings: list[Notice]
    files: list[str]
