import sys
from typing import Annotated

from typer import Argument

from highbeam.cli import _options as options


def study(
    file: Annotated[
        str,
        Argument(
            metavar="FILE",
            help="A YAML file that lists each model's Bench2Drive results, "
            "without faults and under each fault.",
        ),
    ],
    output: options.Output,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure how much of their Bench2Drive Driving Score models keep under faults or delays."""
    from highbeam.pipelines.study import run_study
    from highbeam.protocols.bench2drive.study.report import format_study, format_warnings
    from highbeam.storage.files import absolute

    result = run_study(absolute(file), absolute(output), overwrite=overwrite)
    if result.warnings:
        print(format_warnings(result), file=sys.stderr)
    print(format_study(result))
