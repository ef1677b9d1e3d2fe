from typing import Annotated

from typer import Argument, Option

from highbeam.cli import _options as options


def prepare(
    benchmark: Annotated[
        str,
        Argument(
            metavar="BENCHMARK", help="nuscenes. The output also serves its tracking and planning."
        ),
    ],
    truth: Annotated[
        str, Option(metavar="DATAROOT", help="The nuScenes data root, or its version folder.")
    ],
    output: Annotated[
        str, Option(metavar="DIR", help="The folder to write. Pass it to evaluate as --truth.")
    ],
    split: options.Split = None,
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="ego_channel=NAME chooses the sensor that gives the vehicle's position, "
            "if it is not LIDAR_TOP.",
        ),
    ] = None,
    runner_config: options.RunnerConfig = None,
    overwrite: options.Overwrite = False,
    beam_flags: options.BeamFlags = None,
) -> None:
    """Extract a split's labels from nuScenes once, so that later evaluations start faster."""
    from highbeam import preparation
    from highbeam.formats.configuration import parse_assignments
    from highbeam.protocols.nuscenes.reading.truth import read_manifest

    folder = preparation.prepare(
        benchmark,
        truth=truth,
        output=output,
        split=split,
        settings=parse_assignments(assignments or ()),
        runner_config=runner_config,
        beam_flags=beam_flags or (),
        overwrite=overwrite,
    )
    print(f"Prepared {read_manifest(folder).samples:,} samples. Pass --truth {output}")
