from typing import Annotated

from typer import Argument, Option

from highbeam.cli import _options as options


def expectations(
    run: Annotated[
        str, Argument(metavar="RUN", help="The output folder of a run whose data you trust.")
    ],
    output: Annotated[
        str,
        Option(
            metavar="FILE",
            help="The JSON file to write, which is a Great Expectations suite. "
            "Edit it, and pass it to evaluate or check as --expectations.",
        ),
    ],
    overwrite: options.Overwrite = False,
) -> None:
    """Write checks that tell whether later data still resembles that of a good run."""
    from highbeam.pipelines.expectations import write_suite
    from highbeam.storage import files
    from highbeam.storage.runs import load_run

    count = write_suite(load_run(run), files.absolute(output), overwrite=overwrite)
    print(f"Wrote {count} expectations. Edit them, and pass the file as --expectations.")
