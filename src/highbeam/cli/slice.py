import sys
from typing import Annotated

from typer import Argument

from highbeam.cli import _options as options


def slice(
    run: Annotated[str, Argument(metavar="RUN", help="A run of a box benchmark.")],
    output: options.Output,
    config: options.Config = None,
    assignments: options.Assignments = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a run with other slices or operating points, without the inputs."""
    from highbeam import comparisons
    from highbeam.formats.configuration import parse_assignments
    from highbeam.reports.terminal import format_failures

    settings = parse_assignments(assignments or ())
    new = comparisons.reslice(
        run, output=output, config=config, settings=settings, overwrite=overwrite
    )
    if warnings := format_failures(new.checks()):
        print(warnings, file=sys.stderr)
    print(new.manifest.summary)
