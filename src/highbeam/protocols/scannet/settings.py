"""The ScanNet instance benchmark: its constants, settings and checks."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, PositiveInt, StringConstraints, field_validator

from highbeam.schemas.checks import Check
from highbeam.schemas.settings import Settings

CLASSES = {
    "cabinet": 3,
    "bed": 4,
    "chair": 5,
    "sofa": 6,
    "table": 7,
    "door": 8,
    "window": 9,
    "bookshelf": 10,
    "picture": 11,
    "counter": 12,
    "desk": 14,
    "curtain": 16,
    "refrigerator": 24,
    "shower curtain": 28,
    "toilet": 33,
    "sink": 34,
    "bathtub": 36,
    "otherfurniture": 39,
}
"""The benchmark's classes, with their NYU40 label ids."""

ANY_CLASS = "object"
"""The one class of a class-agnostic run."""

IDS_PER_LABEL = 1000
"""A vertex's id in a truth file is its label id times this, plus its instance's number."""

SWEEP = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
THRESHOLDS = (0.25, *SWEEP)
AVERAGES = {"": SWEEP, "@0.5": (0.5,), "@0.25": (0.25,)}
"""The IoU thresholds that a metric is the mean over, by the ending of its name."""

OFFICIAL_OUTPUT = "semantic_instance_evaluation.txt"
MAX_MASKS_PER_SCENE = 20_000


class ScanNetSettings(Settings):
    classes: Mapping[Annotated[str, StringConstraints(min_length=1)], PositiveInt] = Field(
        default=CLASSES, min_length=1
    )
    class_agnostic: bool = False
    min_points: PositiveInt = 100

    @field_validator("classes")
    @classmethod
    def _ids_differ(cls, classes: Mapping[str, int]) -> Mapping[str, int]:
        if len(set(classes.values())) < len(classes):
            raise ValueError("two classes have the same label id")
        return classes

    @property
    def scored_classes(self) -> Mapping[str, int]:
        """The classes that have metrics, with their label ids."""
        return {ANY_CLASS: 0} if self.class_agnostic else self.classes


BAD_VERTEX_ID = Check(
    "bad_vertex_id",
    "error",
    "truth files hold a value that is no vertex id",
    "Write one whole number a vertex: label id x 1000 + instance number, or 0 for unannotated.",
)
MASK_OUTSIDE_FOLDER = Check(
    "mask_outside_folder",
    "error",
    "mask paths leave the predictions' folder",
    "Keep the masks inside that folder, as files rather than links out of it, and give each path "
    "relative to it.",
)
MISSING_MASKS = Check(
    "missing_masks",
    "error",
    "mask files do not exist",
    "Give each path relative to the predictions' folder, and check that the export finished.",
)
WRONG_SIZE = Check(
    "wrong_size",
    "error",
    "masks have another length than their scene",
    "Write one value for each vertex of the full mesh, not for each voxel or sampled point.",
)
SOFT_MASK = Check(
    "soft_mask",
    "error",
    "masks hold a value that is not a whole number",
    "Threshold soft masks: write 1 for a member and 0 for any other vertex.",
)
BAD_LABEL_OR_SCORE = Check(
    "bad_label_or_score",
    "error",
    "predictions have a label id that is not whole, or a confidence that is not finite",
    "Write each row as: mask path, label id, confidence.",
)
REPEATED_MASKS = Check(
    "repeated_masks",
    "warning",
    "predictions name a mask file that a later row names again, and are ignored",
    "The official script does the same. To score a mask under two labels, write it to two files.",
)
UNKNOWN_CLASS = Check(
    "unknown_class",
    "warning",
    "predictions have a label id that is not among the classes, and are ignored",
    "Label ids are NYU40 ids (3 cabinet, 4 bed, ...), not class indices from 0. For another list, "
    "set `classes`. For masks without a class, set `class_agnostic`.",
)
NO_LABELS = Check(
    "no_labels",
    "warning",
    "runs have no true instance to find",
    "Truth files hold label id x 1000 + instance number, not label ids alone. Check `classes` too.",
)
NO_PREDICTIONS = Check(
    "no_predictions",
    "warning",
    "runs have no prediction to score",
    "Check the label ids, and that masks have at least `min_points` members.",
)
