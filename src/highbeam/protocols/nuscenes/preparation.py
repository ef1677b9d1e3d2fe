"""What `highbeam prepare` keeps: a split's truth, picked from the tables."""

from highbeam.protocols.nuscenes.reading import inputs
from highbeam.protocols.nuscenes.reading.truth import Truth, describe_truth, is_prepared
from highbeam.protocols.nuscenes.reading.versions import find_version
from highbeam.protocols.nuscenes.settings import PreparationSettings
from highbeam.schemas.benchmark import Preparation
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending


def _tables(truth: str, split: str | None) -> list[str]:
    if is_prepared(truth) or not find_version(truth, split):
        raise InputError(
            f"{truth} holds no nuScenes tables. Give the data root, or a folder such as "
            "v1.0-trainval. The other forms of truth need no preparing."
        )
    return inputs.truth_files(truth, split)


def _plan(
    truth: str, split: str | None, settings: PreparationSettings, scratch: str, store: str
) -> Pending[Truth]:
    return inputs.load_truth(truth, split, scratch, store, ego_channel=settings.ego_channel)


PREPARATION = Preparation(
    settings=PreparationSettings,
    sources=_tables,
    plan=_plan,
    planning_rounds=inputs.PLANNING_ROUNDS,
    manifest=describe_truth,
)
