import sys
from typing import Annotated

from typer import Argument

from highbeam.cli import _options as options


def study(
    file: Annotated[str, Argument(metavar="FILE", help="The models, and their runs by condition.")],
    output: options.Output,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure how much of their Driving Score models keep under faults."""
    from highbeam.pipelines.study import run_study
    from highbeam.protocols.bench2drive.study.report import format_study, format_warnings
    from highbeam.storage.files import absolute

    result = run_study(absolute(file), absolute(output), overwrite=overwrite)
    if result.warnings:
        print(format_warnings(result), file=sys.stderr)
    print(format_study(result))
