"""What travels through the graph: descriptors, tables of whole samples, and small summaries."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Generic, TypeVar

import apache_beam as beam
import cloudpickle
import polars as pl

from highbeam.quality.profiling import ShardProfile
from highbeam.schemas.benchmark import Batch, Count, Plan, Scores
from highbeam.schemas.checks import Finding, Judgement
from highbeam.schemas.planning import Pending, Round
from highbeam.schemas.run import Fingerprint

T = TypeVar("T")


class ElementCoder(beam.coders.Coder):
    def encode(self, element: "Element") -> bytes:
        return bytes(cloudpickle.dumps(element))

    def decode(self, encoded: bytes) -> Any:
        return cloudpickle.loads(encoded)

    def estimate_size(self, element: "Element") -> int:
        # Beam samples sizes for its counters by encoding. Between fused steps that would copy
        # whole batches which otherwise never leave memory.
        return 1024


@dataclass(frozen=True, kw_only=True)
class Element:
    """`index` is its place among its siblings, and `seconds` what each step has spent on it."""

    index: int = 0
    seconds: Mapping[str, float] = field(default_factory=dict, compare=False)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        beam.coders.registry.register_coder(cls, ElementCoder)


def add_seconds(*timings: Mapping[str, float]) -> dict[str, float]:
    total = Counter[str]()
    for timing in timings:
        total.update(timing)
    return dict(total)


@dataclass(frozen=True)
class Unreadable(Element):
    """The message of an `InputError`. It leaves the graph by the output `unreadable`."""

    message: str


class Stage(IntEnum):
    """The order in which `quality.json` lists the checks."""

    PLAN = 0
    SHARDS = 1
    TOTALS = 2


@dataclass(frozen=True)
class Findings(Element):
    """What the checks saw in one place. It leaves the graph by the output `findings`."""

    stage: Stage
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Delivery(Element):
    """Samples from a user's pipeline, each with its predictions as an Arrow file."""

    tables: Sequence[tuple[str, bytes]]


@dataclass(frozen=True)
class Delivered(Element):
    samples: Sequence[str]
    rows: int


@dataclass(frozen=True)
class Start(Element):
    """Says that the inputs are there, and that planning may begin."""


@dataclass(frozen=True)
class Planning(Element, Generic[T]):
    """A plan, or the round of tasks that it still waits for."""

    pending: Pending[T]

    @property
    def result(self) -> T:
        if isinstance(self.pending, Round):
            raise RuntimeError("The plan asks for more rounds than its planning_rounds.")
        return self.pending


@dataclass(frozen=True)
class Task(Element):
    run: Callable[[], object]


@dataclass(frozen=True)
class TaskResult(Element):
    value: object


@dataclass(frozen=True)
class RunPlan:
    """The benchmark's plan, and the fingerprints of the inputs."""

    plan: Plan
    inputs: dict[str, Fingerprint]


@dataclass(frozen=True)
class ShardToRead(Element):
    descriptor: object


@dataclass(frozen=True)
class Shard(Element):
    """A shard in a worker's memory, with its counts so far and in the end its match records."""

    batch: Batch
    counts: Sequence[Count] = ()
    records: pl.DataFrame | None = None
    profile: ShardProfile | None = None


@dataclass(frozen=True)
class ShardTotals(Element):
    """What one or more written shards add up to. The default is that of no shard."""

    shards: int = 0
    blocked: bool = False
    counts: Sequence[Count] = ()
    tallies: Mapping[str, int] = field(default_factory=dict)
    records: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By class, the number of rows in each file of match records."""


@dataclass(frozen=True)
class MatchedRun(Element):
    """A run whose shards are all written. If a check has `blocked` it, it is not scored."""

    inputs: dict[str, Fingerprint]
    facts: Mapping[str, Any]
    partial: bool
    totals: ShardTotals
    blocked: bool


@dataclass(frozen=True)
class ClassFiles(Element):
    """The number of rows in each file of one class's match records."""

    class_name: str
    rows: Mapping[str, int]


@dataclass(frozen=True)
class Decision(Element):
    """What a second pass needs to know of one class."""

    class_name: str
    value: object


@dataclass(frozen=True)
class ShardFiles(Element):
    """By class, the file of one shard's match records."""

    names: Mapping[str, str]


@dataclass(frozen=True)
class ClassSummary(Element):
    class_name: str
    summary: object
    read_back: Finding


@dataclass(frozen=True)
class ScoredRun(Element):
    """`scores` is None where nothing was safe to score. `findings` are those of the scoring."""

    run: MatchedRun
    scores: Scores | None = None
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class JudgedRun(Element):
    run: MatchedRun
    scores: Scores | None
    judgement: Judgement
