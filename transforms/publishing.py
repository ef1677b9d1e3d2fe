"""The end of the graph: judge the checks, then publish the run or say why not."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any

import apache_beam as beam

from highbeam.quality.verdicts import judge
from highbeam.reports.run_report import render_run
from highbeam.reports.terminal import format_scores
from highbeam.schemas import run
from highbeam.schemas.benchmark import Scores
from highbeam.schemas.checks import Verdict
from highbeam.schemas.errors import InputError
from highbeam.storage import buckets, documents, files
from highbeam.storage.fingerprints import require_unchanged
from highbeam.storage.runs import Quality
from highbeam.storage.staging import Staging
from highbeam.transforms.parcels import Apply, Parcel
from highbeam.transforms.state import Evaluation, State
from highbeam.transforms.stopping import Gate

OUTCOME = "outcome.json"


@dataclass(frozen=True)
class Outcome:
    """What a graph that publishes nothing leaves for its launcher."""

    unreadable: str | None = None
    checks: list[Verdict] = field(default_factory=list)


class Conclude(beam.PTransform):
    """Calls `conclude` with the last value and the workers' seconds, and stores its `Outcome`."""

    def __init__(
        self, staging: Staging, conclude: Callable[[Any, Mapping[str, float]], Outcome | None]
    ) -> None:
        super().__init__("publish")
        self._staging, self._conclude = staging, conclude

    def expand(self, last: Any) -> Any:
        conclude = partial(_conclude, self._staging, self._conclude)
        gate = Gate.of(last.pipeline)

        def undisturbed(parcel: Parcel) -> None:
            """A launcher that cleared up in the middle of this could lose the earlier result."""
            with gate.passing(must_finish=True):
                conclude(parcel)

        return last | beam.Map(buckets.configured(undisturbed))


class CheckAndPublish(beam.PTransform):
    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__("Check and publish")
        self._evaluation = evaluation

    def expand(self, finished: Any) -> Any:
        return (
            finished
            | Apply("quality checks", _judge)
            | Conclude(self._evaluation.staging, partial(_publish, self._evaluation))
        )


def _conclude(
    staging: Staging, conclude: Callable[[Any, Mapping[str, float]], Outcome | None], last: Parcel
) -> None:
    staging.recover()
    if staging.published:  # A replay, which may have staged files again.
        staging.discard()
        return
    try:
        if isinstance(last.value, InputError):
            raise last.value
        outcome = conclude(last.value, last.seconds)
    except InputError as error:
        outcome = Outcome(unreadable=str(error))
    staging.recover()  # Files that went missing may have been published by another attempt.
    if outcome and not staging.published:
        documents.write(staging.private(OUTCOME), outcome)


def _judge(finished: tuple[State, Scores | None]) -> tuple[State, Scores | None]:
    state, scores = finished
    return replace(state, verdicts=judge(state.findings)), scores


def _publish(
    evaluation: Evaluation, finished: tuple[State, Scores | None], seconds: Mapping[str, float]
) -> Outcome | None:
    (state, scores), staging = finished, evaluation.staging
    require_unchanged(evaluation.stamps, staging.output)
    verdicts = list(state.verdicts)
    quality = Quality(not any(verdict.blocks for verdict in verdicts), verdicts)
    if scores is None or not quality.passed:
        name = run.BLOCKED_QUALITY if staging.finished else run.QUALITY
        documents.write(files.join(staging.output, name), quality)
        return Outcome(checks=verdicts)
    metrics = {
        name: None if value is None else float(value) for name, value in scores.metrics.items()
    }
    contents = {
        **scores.files,
        run.METRICS: documents.encode(metrics),
        run.QUALITY: documents.encode(quality),
    }
    records = (name for of_class in state.records.values() for name in of_class)
    names = [*contents, run.REPORT, run.SAMPLES, *sorted(records)]
    manifest = _manifest(evaluation, state, scores, seconds, names)
    contents[run.REPORT] = render_run(evaluation.benchmark.title, manifest, scores, verdicts)
    for name, content in contents.items():
        files.write(staging.staged(name), content)
    staging.publish(replace(manifest, digests=staging.digests()))
    return None


def _manifest(
    evaluation: Evaluation,
    state: State,
    scores: Scores,
    seconds: Mapping[str, float],
    names: list[str],
) -> run.Manifest:
    job = evaluation.job
    departures = job.settings.departures()
    return run.Manifest(
        format_version=run.FORMAT_VERSION,
        highbeam_version=version("highbeam"),
        run_id=evaluation.staging.run_id,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        benchmark=evaluation.benchmark.name,
        split=job.split,
        settings=job.settings.model_dump(mode="json"),
        departures=departures,
        partial=state.plan.partial,
        inputs=state.inputs,
        samples=state.totals(evaluation.staging).samples.height,
        shards=len(state.plan.shards),
        counts=list(state.counts),
        tallies=dict(state.tallies),
        facts=dict(state.plan.facts),
        worker_seconds={name: round(spent, 3) for name, spent in seconds.items()},
        headline=dict(scores.headline),
        summary=format_scores(scores, departures, partial=state.plan.partial),
        files=names,
        long_classes=run.long_classes(state.records),
    )
