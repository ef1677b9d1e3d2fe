"""The checks that the inputs are whole."""

from dataclasses import replace

from highbeam.schemas.checks import Check

MISSING = {
    "block": Check(
        "missing_samples",
        "error",
        "samples have no predictions",
        "Check that the predictions are whole, and --split and the sample ids. To go on, "
        "--set missing_samples=empty scores these as having no predictions, and "
        "--set missing_samples=skip leaves them out.",
    ),
    "empty": Check(
        "missing_samples",
        "warning",
        "samples have no predictions, and are scored as empty",
        "Each counts as missed entirely, which lowers the score.",
    ),
    "skip": Check(
        "missing_samples",
        "warning",
        "samples have no predictions, and are left out",
        "The run is partial: do not compare its figures with published ones.",
    ),
}
UNLABELLED = {
    "block": Check(
        "unlabelled_samples",
        "error",
        "samples are not in the truth",
        "Check that the truth is whole. If these samples have no objects, "
        "--set unlabelled_samples=empty counts their predictions as false. If nobody labelled "
        "them, --set unlabelled_samples=skip leaves them out.",
    ),
    "empty": Check(
        "unlabelled_samples",
        "warning",
        "samples are not in the truth, so their predictions are false positives",
        "That is right for samples without objects, which a row with a sample and no class "
        "states. If nobody labelled them, --set unlabelled_samples=skip.",
    ),
    "skip": Check(
        "unlabelled_samples",
        "warning",
        "samples are not in the truth, and are left out",
        "Check the sample ids if you did not expect this.",
    ),
}
TRUTH_NOT_WHOLE = replace(
    UNLABELLED["block"],
    remedy="Check that the truth is whole. To score just a part, list its samples with --split.",
)
EXTRA = Check(
    "extra_samples",
    "warning",
    "predicted samples are not in the truth or the split, and are ignored",
    "Check --split and the sample ids if you did not expect this.",
)
NO_COMMON_SAMPLE = Check(
    "no_common_sample",
    "error",
    "prediction tables share no sample with the truth",
    "Sample ids are text, so 000123 is not 123. Write them the same way in both tables. If "
    "both have `scene` and `timestamp`, --set time_tolerance_s=0.05 pairs them by time instead.",
)
MISSING_LABELS = Check(
    "missing_labels",
    "error",
    "samples of the split have no truth file",
    "Check that --truth is the folder that --split belongs to.",
)
NOTHING_TO_SCORE = Check(
    "nothing_to_score",
    "error",
    "runs have no sample to score",
    "Check that --truth, --split and --predictions belong together.",
)
NO_LABELS = Check(
    "no_labels",
    "error",
    "runs have no label that counts",
    "Check --truth and --split, and that the settings name the truth's classes and its frame.",
)
NO_PREDICTIONS = {
    "block": Check(
        "no_predictions",
        "error",
        "runs have no prediction at all",
        "Check the model's score threshold and the code that writes the file. If the model found "
        "nothing, --set missing_samples=empty.",
    ),
    "empty": Check(
        "no_predictions",
        "warning",
        "runs have no prediction at all",
        "Every figure has its worst value.",
    ),
}
