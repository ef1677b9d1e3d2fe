"""The one graph that runs every benchmark."""

from functools import partial
from typing import Any

from highbeam.schemas.planning import Pending, together
from highbeam.storage.fingerprints import fingerprint_job
from highbeam.transforms.combining import CombineClasses
from highbeam.transforms.matching import MatchShards
from highbeam.transforms.planning import RunPlanning
from highbeam.transforms.publishing import CheckAndPublish
from highbeam.transforms.state import Evaluation, State


def build_evaluation(evaluation: Evaluation, pipeline: Any) -> None:
    (
        pipeline
        | RunPlanning(
            partial(_plan, evaluation), rounds=max(1, evaluation.benchmark.planning_rounds)
        )
        | MatchShards(evaluation)
        | CombineClasses(evaluation)
        | CheckAndPublish(evaluation)
    )


def _plan(evaluation: Evaluation) -> Pending[State]:
    benchmark, job = evaluation.benchmark, evaluation.job
    output = evaluation.staging.output
    return together(
        benchmark.plan(job),
        {} if evaluation.checks_only else fingerprint_job(benchmark, job, output),
        then=lambda plan, inputs: State(plan, inputs, plan.findings),
    )
