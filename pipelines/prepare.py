"""`highbeam prepare`: truth that is slow to read, read once and kept in a form that is quick."""

from collections.abc import Mapping
from functools import partial

from highbeam.driver.planning import planning_stages
from highbeam.driver.stage import Carried
from highbeam.driver.workflow import Workflow
from highbeam.pipelines.launch import launch
from highbeam.runners.runner import Runner
from highbeam.schemas.abilities import Preparation
from highbeam.schemas.run import TRUTH_MANIFEST
from highbeam.schemas.settings import Settings
from highbeam.storage.fingerprints import require_unchanged
from highbeam.storage.staging import Staging


def prepare_truth(
    benchmark: type[Preparation],
    truth: str,
    split: str | None,
    settings: Settings,
    output: str,
    runner: Runner,
    *,
    overwrite: bool,
) -> None:
    staging = Staging(output, TRUTH_MANIFEST)
    store = staging.staged("").rstrip("/")
    plan = partial(benchmark.prepare, truth, split, settings, staging.private(), store)
    stages = planning_stages(plan, benchmark.planning_rounds)

    def workflow(stamps: Mapping[str, str]) -> Workflow:
        return Workflow(staging, stages, partial(_publish, benchmark, staging, stamps))

    sources = {"truth": benchmark.raw_truth(truth, split)}
    launch(workflow, sources, staging, runner, overwrite=overwrite)


def _publish(
    benchmark: type[Preparation], staging: Staging, stamps: Mapping[str, str], last: Carried
) -> None:
    require_unchanged(stamps, staging.output)
    staging.publish(benchmark.describe_prepared(last.value, staging.run_id, staging.digests()))
