"""The checks on ShapeNetPart's inputs."""

from highbeam.schemas.checks import Check

UNKNOWN_TRUE_PART = Check(
    "unknown_true_part",
    "error",
    "shapes have a true label that is no part",
    "The last column holds the part, from 0 to 49. For other parts, set `part_ids`.",
)
NO_SINGLE_CATEGORY = Check(
    "no_single_category",
    "error",
    "shapes have true parts of no category or of several",
    "Give each shape its own points, and number the parts over all categories, not within each.",
)
WRONG_SIZE = Check(
    "wrong_size",
    "error",
    "predictions do not fit their shape",
    "Give a label, or a row with a logit for every part, for each true point, in the same order.",
)
UNKNOWN_PREDICTED_PART = Check(
    "unknown_predicted_part",
    "error",
    "predictions hold a label that is no part, or a logit that is NaN",
    "Labels are whole numbers from 0 to 49, unless `part_ids` says otherwise.",
)
FOREIGN_PARTS = Check(
    "foreign_parts",
    "mistake",
    "shapes are mostly predicted as parts of another category",
    "Number the parts over all categories (0 to 49), not from 0 within each.",
    tolerance=0.25,
)
NOTHING_TO_RESTRICT = Check(
    "nothing_to_restrict",
    "warning",
    "predictions are labels, on which restrict_to_category has no effect",
    "Give logits as .npy files, or restrict the argmax before you write the labels.",
)
