"""`highbeam prepare`: nuScenes truth, read once and kept in the form that evaluations read."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from highbeam.pipelines.launch import launch
from highbeam.protocols.nuscenes.reading import inputs
from highbeam.protocols.nuscenes.reading.truth import Truth, describe_truth, is_prepared
from highbeam.protocols.nuscenes.reading.versions import find_version
from highbeam.protocols.nuscenes.settings import PreparationSettings
from highbeam.runners.runner import Runner
from highbeam.schemas.errors import InputError
from highbeam.schemas.run import TRUTH_MANIFEST
from highbeam.storage.fingerprints import require_unchanged
from highbeam.storage.staging import Staging

if TYPE_CHECKING:
    from highbeam.transforms.publishing import Outcome


def prepare_truth(
    truth: str,
    split: str | None,
    settings: PreparationSettings,
    output: str,
    runner: Runner,
    *,
    overwrite: bool,
) -> None:
    staging = Staging(output, TRUTH_MANIFEST)

    def build(stamps: Mapping[str, str], pipeline: Any) -> None:
        from highbeam.transforms.planning import RunPlanning
        from highbeam.transforms.publishing import Conclude

        survey = partial(
            inputs.load_truth,
            truth,
            split,
            staging.private(),
            staging.staged("").rstrip("/"),
            ego_channel=settings.ego_channel,
        )
        (
            pipeline
            | RunPlanning(survey, inputs.PLANNING_ROUNDS)
            | Conclude(staging, partial(_publish, staging, stamps))
        )

    if is_prepared(truth) or not find_version(truth, split):
        raise InputError(
            f"{truth} holds no nuScenes tables. Give the data root, or a folder such as "
            "v1.0-trainval. The other forms of truth need no preparing."
        )
    launch(build, {"truth": inputs.truth_files(truth, split)}, staging, runner, overwrite=overwrite)


def _publish(
    staging: Staging, stamps: Mapping[str, str], truth: Truth, seconds: Mapping[str, float]
) -> "Outcome | None":
    require_unchanged(stamps, staging.output)
    staging.publish(describe_truth(truth, staging.run_id, staging.digests()))
    return None
