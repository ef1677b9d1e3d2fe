"""The input checks of nuScenes detection."""

from dataclasses import replace

from highbeam.schemas.checks import Check

MALFORMED_BOX = Check(
    "malformed_box",
    "error",
    "boxes lack a field or hold the wrong type",
    "A box needs sample_token, translation [x, y, z], size [width, length, height], "
    "rotation [w, x, y, z], detection_name and detection_score.",
)
WRONG_SAMPLE_TOKEN = Check(
    "wrong_sample_token",
    "error",
    "boxes have a sample_token other than the key that they stand under",
    "The devkit would silently match them in the wrong sample. Write one token in both places.",
)
REPEATED_SAMPLE = Check(
    "repeated_sample",
    "error",
    "samples are listed more than once",
    "A JSON parser would silently keep the last. Put each sample's boxes in one list.",
)
TOO_MANY_BOXES = {
    "block": Check(
        "too_many_boxes",
        "error",
        "samples have more boxes than max_boxes_per_sample",
        "Keep each sample's best boxes, or let --set excess_boxes=trim do it.",
    ),
    "trim": Check(
        "too_many_boxes",
        "warning",
        "samples have more boxes than max_boxes_per_sample, and only their best are scored",
        "The official server would refuse this file.",
    ),
}
NOT_FINITE = Check(
    "not_finite",
    "error",
    "boxes have a missing, NaN or infinite centre, size or rotation, or an infinite velocity",
    "Drop these boxes, and look for an overflow in the model's box decoder.",
)
SIZE_NOT_POSITIVE = Check(
    "size_not_positive",
    "error",
    "boxes have a size of zero or less",
    "Sizes are full lengths in metres. Log sizes need exp(), and padding boxes must be dropped.",
)
ZERO_QUATERNION = Check(
    "zero_quaternion", "error", "boxes have a zero quaternion", "No rotation is [1, 0, 0, 0]."
)
BAD_SCORE = Check(
    "bad_score",
    "error",
    "predictions have a missing, negative, NaN or infinite score",
    "Scores are zero or more. Logits need a sigmoid first.",
)
UNKNOWN_CLASS = Check(
    "unknown_class",
    "error",
    "predictions have an unknown class",
    "Use the class names of the setting class_range, or set it to your own classes.",
)
UNKNOWN_ATTRIBUTE = Check(
    "unknown_attribute",
    "error",
    "predictions have an unknown attribute",
    "Use an empty text or a name from the setting attribute_names, which you can change.",
)
SEVERAL_ATTRIBUTES = Check(
    "several_attributes",
    "error",
    "labels have more than one attribute, in a sample where attributes are predicted",
    "The attribute error is defined for one at most. Keep one for each scored label, or "
    "predict no attributes.",
)
NO_VELOCITY = Check(
    "no_velocity",
    "warning",
    "predictions have no velocity",
    "Their velocity error counts as 1. Predict [vx, vy], in the boxes' frame, to score it.",
)
NAN_VELOCITY = Check(
    "nan_velocity",
    "mistake",
    "predictions have a NaN velocity",
    "As in the devkit, the velocity error skips them, which can make it look better than it is.",
    tolerance=0.01,
)
NO_ATTRIBUTE = Check(
    "no_attribute",
    "warning",
    "predictions have no attribute field",
    "Their attribute error counts as 1. --set attributes=from_speed derives attributes.",
)
NO_LABEL_ATTRIBUTES = Check(
    "no_label_attributes",
    "warning",
    "runs have no label with an attribute",
    "mAAE and NDS need them, and are null where attributes are predicted. On the devkit's own "
    "forms of truth, or with none predicted, mAAE is 1. Give the labels a column `attribute`, or "
    "use the nuScenes tables as --truth: a framework's infos hold none. mAP is unaffected.",
)
NO_LABEL_VELOCITIES = Check(
    "no_label_velocities",
    "warning",
    "runs have predicted velocities, and no label with one",
    "mAVE and NDS need them, and are null. Give the labels the columns vx and vy, or use the "
    "nuScenes tables as --truth. mAP is unaffected.",
)
CLASS_WITHOUT_LABELS = Check(
    "class_without_labels",
    "warning",
    "classes have no label left after the filters",
    "Officially they still count, with AP 0 and errors of 1, so even perfect predictions stay "
    "below mAP 1. --set mean_over=labelled leaves them out.",
)
UNMAPPED_CATEGORY = Check(
    "unmapped_category",
    "warning",
    "label categories are unknown, and their labels are dropped",
    "To score one, add it to the setting class_range, or map it to a class in category_map.",
)
MISSPELT_CATEGORY = Check(
    "misspelt_category",
    "mistake",
    "labels have a known category in another letter case, and are dropped",
    "Spell them as nuScenes does, as in car or vehicle.car, or list them in category_map.",
)
NO_EGO_POSITION = Check(
    "no_ego_position",
    "error",
    "samples have no single ego position",
    "The range filter needs it. nuScenes tables give it through the lidar's key frame, "
    "serialised boxes in ego_translation, which the devkit's add_center_dist fills in, and a "
    "flat table in ego_x and ego_y. For a table in the ego frame, --set frame=ego.",
)
RANGE_UNKNOWN = Check(
    "range_unknown",
    "warning",
    "samples have no label to tell their ego position, so no prediction there is out of range",
    "Use the nuScenes tables as --truth for the official figures.",
)
RANGE_NEEDED = Check(
    "no_ego_position",
    "error",
    "predictions are in a sample that has no label to tell its ego position",
    "Their range is not known. Use the nuScenes tables as --truth. To count them all as within "
    "range, --set accept=[range_unknown].",
)
NO_RACKS = Check(
    "no_racks",
    "warning",
    "truth files are serialised boxes, which hold no bike racks",
    "Cycles in racks are scored. Use the nuScenes tables as --truth for the official figures.",
)
RACKS_NEEDED = replace(NO_RACKS, severity="mistake")
DANGLING_LINK = Check(
    "dangling_link",
    "warning",
    "labels name a previous or next annotation that their scene does not have",
    "Their velocity is derived without that neighbour.",
)
SPLIT_INCOMPLETE = Check(
    "split_incomplete",
    "warning",
    "entries of the split are not in the truth",
    "The run is partial. Check the spelling of the split, and that the truth is whole.",
)
SPLIT_REFUSED = replace(
    SPLIT_INCOMPLETE,
    severity="error",
    remedy="Check the spelling of the split, and that the truth is whole. To score the part that "
    "is there, --set partial_split=true.",
)
SPLIT_NOT_APPLIED = Check(
    "split_not_applied",
    "error",
    "splits list scenes, which this truth does not name",
    "Leave out --split to score all of its samples, or give a file of sample tokens.",
)
