import sys
from typing import Annotated

from typer import Argument, Option

from highbeam.cli import _options as options


def slice(
    run: Annotated[
        str, Argument(metavar="RUN", help="The output folder of a run that scored boxes.")
    ],
    output: options.Output,
    config: options.Config = None,
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="A setting that needs no new matching, such as slices, metrics, sample_tags or "
            "at_precision. `highbeam evaluate BENCHMARK --help` describes them. May be repeated.",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Break a finished run down by other conditions or score thresholds, without its inputs."""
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
