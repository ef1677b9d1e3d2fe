"""The one graph that runs every benchmark."""

from functools import partial

import apache_beam as beam

from highbeam.schemas.planning import Pending, together
from highbeam.storage.fingerprints import fingerprint_job
from highbeam.transforms.combining import CombineClasses
from highbeam.transforms.elements import RunPlan
from highbeam.transforms.evaluation import Evaluation
from highbeam.transforms.matching import MatchShards
from highbeam.transforms.planning import RunPlanning
from highbeam.transforms.publishing import CheckAndPublish
from highbeam.transforms.revising import ReviseRecords
from highbeam.transforms.steps import Outputs


def build_evaluation(evaluation: Evaluation, start: Outputs) -> tuple[beam.PCollection, ...]:
    """Adds the graph after `start`. One of the collections that it returns holds the `Outcome`."""
    rounds = max(1, evaluation.benchmark.planning_rounds)  # The fingerprints take one.
    planned = start.then(RunPlanning(partial(_plan, evaluation), rounds))
    matched = planned.then(MatchShards(evaluation))
    if second_pass := evaluation.benchmark.second_pass:
        matched = matched.then(ReviseRecords(evaluation, second_pass))
    return tuple(matched.then(CombineClasses(evaluation)) | CheckAndPublish(evaluation))


def _plan(evaluation: Evaluation) -> Pending[RunPlan]:
    benchmark, job = evaluation.benchmark, evaluation.job
    output = evaluation.staging.output
    return together(
        benchmark.plan(job),
        {} if evaluation.checks_only else fingerprint_job(benchmark, job, output),
        then=RunPlan,
    )
