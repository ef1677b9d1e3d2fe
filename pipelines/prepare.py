"""`highbeam prepare`: truth that is slow to read, read once and kept in a form that is quick."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from highbeam.pipelines.launch import launch
from highbeam.runners.runner import Runner
from highbeam.schemas.benchmark import Preparation
from highbeam.schemas.run import TRUTH_MANIFEST
from highbeam.schemas.settings import Settings
from highbeam.storage.fingerprints import require_unchanged
from highbeam.storage.staging import Staging

if TYPE_CHECKING:
    from highbeam.transforms.elements import Planning


def prepare_truth(
    preparation: Preparation,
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
    plan = partial(preparation.plan, truth, split, settings, staging.private(), store)

    def build(stamps: Mapping[str, str], pipeline: Any) -> None:
        from highbeam.transforms.concluding import Conclude
        from highbeam.transforms.planning import Begin, RunPlanning

        planned = (pipeline | Begin()).then(RunPlanning(plan, preparation.planning_rounds))
        planned | Conclude(staging, partial(_publish, preparation, staging, stamps))

    sources = {"truth": preparation.sources(truth, split)}
    launch(build, sources, staging, runner, overwrite=overwrite)


def _publish(
    preparation: Preparation, staging: Staging, stamps: Mapping[str, str], planned: "Planning[Any]"
) -> None:
    require_unchanged(stamps, staging.output)
    staging.publish(preparation.manifest(planned.result, staging.run_id, staging.digests()))
