"""The checks that are particular to Argoverse 2."""

from highbeam.plugin import Check

INCOMPLETE_LOG = Check(
    "incomplete_log",
    "error",
    "logs lack a file",
    "Download them again. With roi=false only annotations.feather is needed, but the figure is "
    "then not the official one. The test split has no labels.",
)
NO_TIMESTAMP = Check(
    "no_timestamp",
    "error",
    "rows have no timestamp_ns",
    "Give every row the time of its sweep, as a 64-bit integer.",
)
NO_POINT_COUNT = Check(
    "no_point_count",
    "error",
    "labels have no num_interior_pts",
    "Give every label its count of lidar points. One with none is not scored.",
)
NO_POSE = Check(
    "no_ego_pose",
    "error",
    "sweeps have no map or no pose, which the region of interest needs",
    "Check log_id, and that timestamp_ns never passed through a float, which rounds it. To leave "
    "out the sweeps that the truth does not list, set unlabelled_samples=skip.",
)
WRONG_MAP = Check(
    "wrong_map",
    "mistake",
    "logs have a map on which their own vehicle is mostly off the road",
    "The region of interest then drops the boxes that should count. Download the map and the poses "
    "of those logs again.",
)
ROUNDED_TIMESTAMP = Check(
    "rounded_timestamp",
    "mistake",
    "predicted sweeps have a timestamp_ns that a float has rounded",
    "They match no sweep of the truth. Keep the time a 64-bit integer from the data set to the "
    "table, since converting it back does not restore it.",
)
UNKNOWN_CLASS = Check(
    "unknown_class",
    "warning",
    "predictions are of no class of Argoverse 2, and are not scored",
    "Write the official names, in capitals, such as REGULAR_VEHICLE.",
)

REMEDIES = {
    "origin_differs": "Give tz_m at the centre of the box, and not at its bottom as mmdet3d does.",
    "out_of_range": "Give tx_m, ty_m and tz_m in metres, in the ego frame and not the city's.",
}
"""For the shared recognisers of mistakes."""
