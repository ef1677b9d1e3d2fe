from typing import Annotated, Literal

from typer import Argument, Option

from highbeam.cli import _options as options

Format = Literal["openpcdet", "kitti", "sustech", "openlabel", "rosbag"]


def convert(
    name: Annotated[
        Format, Argument(metavar="FORMAT", help="openpcdet, kitti, sustech, openlabel or rosbag.")
    ],
    path: Annotated[str, Argument(metavar="PATH", help="The file or folder to read.")],
    output: Annotated[str, Option(metavar="TABLE", help="The .parquet or .csv file to write.")],
    scene: Annotated[
        str | None,
        Option(metavar="NAME", help="The scene (drive or recording) to put every frame in."),
    ] = None,
    calibration: Annotated[
        str | None,
        Option(
            metavar="PATH",
            help="For kitti: the calib folder, or one calibration file, to get the boxes "
            "in the lidar's coordinates.",
        ),
    ] = None,
    frame: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="For openlabel: the coordinate system to give the boxes in. "
            "For rosbag: the name of the vehicle's coordinate frame.",
        ),
    ] = None,
    cuboid: Annotated[
        str | None,
        Option(metavar="NAME", help="For openlabel: the cuboid to use if an object has several."),
    ] = None,
    topic: Annotated[
        str | None, Option(metavar="NAME", help="For rosbag: the topic that holds the boxes.")
    ] = None,
    poses: Annotated[
        str | None,
        Option(metavar="TABLE", help="For rosbag: also write the vehicle's poses to this file."),
    ] = None,
    pose_topic: Annotated[
        str | None,
        Option(
            metavar="NAME", help="For rosbag: the topic of the poses, /tf or an odometry topic."
        ),
    ] = None,
    map_frame: Annotated[
        str | None,
        Option(
            metavar="NAME", help="For rosbag: the fixed coordinate frame that the poses are in."
        ),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn label folders, OpenLABEL or ROS bags into a table of boxes."""
    from highbeam.formats.foreign.request import Request
    from highbeam.pipelines import convert as job
    from highbeam.schemas.display import printable
    from highbeam.storage.files import absolute

    request = Request(
        absolute(path),
        scene=scene,
        frame=frame,
        cuboid=cuboid,
        calibration=calibration and absolute(calibration),
        topic=topic,
        poses=poses,
        pose_topic=pose_topic,
        map_frame=map_frame,
    )
    done = job.convert(name, request, output, overwrite=overwrite)
    lines = [
        f"Wrote {output}. Boxes: {done.boxes:,}. Frames: {done.frames:,}, "
        f"of which empty: {done.empty_frames:,}.",
        *([f"Wrote {poses}. Poses: {done.poses:,}."] if poses else []),
        *done.notes,
    ]
    print("\n".join(map(printable, lines)))
