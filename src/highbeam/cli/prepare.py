from typing import Annotated

from typer import Argument, Option

from highbeam.cli import _options as options


def prepare(
    benchmark: Annotated[str, Argument(metavar="BENCHMARK", help="nuscenes.")],
    truth: Annotated[str, Option(metavar="DATAROOT", help="The nuScenes tables.")],
    output: options.Output,
    split: options.Split = None,
    assignments: options.Assignments = None,
    runner_config: options.RunnerConfig = None,
    overwrite: options.Overwrite = False,
    beam_flags: options.BeamFlags = None,
) -> None:
    """Read a split's truth once, to evaluate faster ever after."""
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
