import os
from typing import Annotated, Literal

from typer import Argument, Option

from highbeam.cli import _options as options
from highbeam.schemas.errors import InputError


def export(
    run: Annotated[str, Argument(metavar="RUN", help="The run to export.")],
    to: Annotated[Literal["mlflow", "rerun"], Option(help="The tool.")],
    output: Annotated[
        str | None,
        Option(metavar="URI|FILE", help="MLflow's tracking URI, or Rerun's file."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Send a run to MLflow, or write it as recordings for Rerun."""
    from highbeam.pipelines.export import to_mlflow, to_rerun
    from highbeam.schemas.display import printable
    from highbeam.storage.runs import load_run

    opened = load_run(run)
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    try:
        done = (
            to_mlflow(opened, output)
            if to == "mlflow"
            else to_rerun(opened, output, overwrite=overwrite)
        )
    except ModuleNotFoundError as error:
        if error.name != to:
            raise
        raise InputError(f"This needs the extra {to}: install highbeam as '.[{to}]'.") from None
    print(printable(done))
