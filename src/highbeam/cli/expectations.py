from typing import Annotated

from typer import Argument, Option

from highbeam.cli import _options as options


def expectations(
    run: Annotated[str, Argument(metavar="RUN", help="A run whose data is good.")],
    output: Annotated[str, Option(metavar="FILE", help="The suite to write, as JSON.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write a suite of expectations to start from, with margins around a good run."""
    from highbeam.pipelines.expectations import write_suite
    from highbeam.storage import files
    from highbeam.storage.runs import load_run

    count = write_suite(load_run(run), files.absolute(output), overwrite=overwrite)
    print(f"Wrote {count} expectations. Edit them, and pass the file as --expectations.")
