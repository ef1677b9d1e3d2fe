"""The checks on ScanNet's inputs."""

from highbeam.schemas.checks import Check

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
OTHER_LABEL_IDS = Check(
    "other_label_ids",
    "mistake",
    "predictions have a label id that is none of the benchmark's classes, nor wall or floor",
    "Label ids are NYU40 ids (3 cabinet, 4 bed, ...), not class indices or ScanNet200's ids. For "
    "another list, set `classes`.",
    tolerance=0.05,
)
UNKNOWN_CLASS = Check(
    "unknown_class",
    "warning",
    "predictions have a label id that is not among the classes, and are ignored",
    "Label ids are NYU40 ids (3 cabinet, 4 bed, ...), not class indices from 0. For another list, "
    "set `classes`. For masks without a class, set `class_agnostic`.",
)
