"""The layouts of messages, for the SQLite bags of Humble and before, which do not state them."""

from functools import cache

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

_HEADER = "std_msgs/Header header"
_POSE = "geometry_msgs/PoseWithCovariance pose_with_covariance"
_TWIST = "geometry_msgs/TwistWithCovariance twist_with_covariance"
_CLASSES = "float32 existence_probability; ObjectClassification[] classification"

_FIELDS = {
    "vision_msgs": {
        "ObjectHypothesis": "string class_id; float64 score",
        "ObjectHypothesisWithPose": (
            "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose"
        ),
        "BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
        "Detection3D": (
            f"{_HEADER}; ObjectHypothesisWithPose[] results; BoundingBox3D bbox; string id"
        ),
        "Detection3DArray": f"{_HEADER}; Detection3D[] detections",
    },
    "autoware_perception_msgs": {
        "ObjectClassification": "uint8 label; float32 probability",
        "Shape": "uint8 type; geometry_msgs/Polygon footprint; geometry_msgs/Vector3 dimensions",
        "DetectedObjectKinematics": (
            f"{_POSE}; bool has_position_covariance; uint8 orientation_availability; {_TWIST}; "
            "bool has_twist; bool has_twist_covariance"
        ),
        "DetectedObject": f"{_CLASSES}; DetectedObjectKinematics kinematics; Shape shape",
        "DetectedObjects": f"{_HEADER}; DetectedObject[] objects",
        "TrackedObjectKinematics": (
            f"{_POSE}; {_TWIST}; geometry_msgs/AccelWithCovariance acceleration_with_covariance; "
            "uint8 orientation_availability; bool is_stationary"
        ),
        "TrackedObject": (
            f"unique_identifier_msgs/UUID object_id; {_CLASSES}; "
            "TrackedObjectKinematics kinematics; Shape shape"
        ),
        "TrackedObjects": f"{_HEADER}; TrackedObject[] objects",
    },
}


@cache
def humble_types() -> Typestore:
    """ROS 2 Humble's own messages, those of vision_msgs 4, and Autoware's objects."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for package, messages in _FIELDS.items():
        for name, fields in messages.items():
            store.register(get_types_from_msg(fields.replace("; ", "\n"), f"{package}/msg/{name}"))
    return store
