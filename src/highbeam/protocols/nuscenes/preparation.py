"""What `highbeam prepare` keeps: a split's truth, picked from the tables."""

from collections.abc import Sequence
from typing import Any

from highbeam.protocols.nuscenes.reading import inputs
from highbeam.protocols.nuscenes.reading.truth import Truth, describe_truth, is_prepared
from highbeam.protocols.nuscenes.reading.versions import find_version
from highbeam.protocols.nuscenes.settings import PreparationSettings
from highbeam.schemas.abilities import Preparation
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending


class PreparedTables(Preparation):
    PreparationSettings = PreparationSettings

    @staticmethod
    def raw_truth(truth: str, split: str | None) -> Sequence[str]:
        if is_prepared(truth) or not find_version(truth, split):
            raise InputError(
                f"{truth} holds no nuScenes tables. Give the data root, or a folder such as "
                "v1.0-trainval. The other forms of truth need no preparing."
            )
        return inputs.truth_files(truth, split)

    @staticmethod
    def prepare(
        truth: str, split: str | None, settings: Any, scratch: str, to: str
    ) -> Pending[Truth]:
        return inputs.load_truth(truth, split, scratch, to, ego_channel=settings.ego_channel)

    @staticmethod
    def describe_prepared(prepared: Truth, run_id: str, digests: dict[str, Any]) -> object:
        return describe_truth(prepared, run_id, digests)
