import os
from typing import Annotated, Literal

from typer import Argument, Option

from highbeam.cli import _options as options
from highbeam.schemas.errors import InputError

_EXTRAS = {"matplotlib": "figures", "mlflow": "mlflow", "rerun": "rerun"}
"""By the module that each one brings."""


def export(
    runs: Annotated[
        list[str],
        Argument(metavar="RUN...", help="The run to export. figures and csv take several."),
    ],
    to: Annotated[
        Literal["figures", "csv", "mlflow", "rerun"],
        Option(
            help="figures draws the curves and the slices as PDF and SVG, with several runs "
            "overlaid. csv writes the tables. mlflow logs the metrics, and rerun writes the boxes "
            "for that viewer."
        ),
    ],
    output: Annotated[
        str | None,
        Option(
            metavar="PATH",
            help="The folder to write, by default ./figures or ./csv. Otherwise MLflow's tracking "
            "URI, or Rerun's file.",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write figures or tables for a paper, or send a run to MLflow or Rerun."""
    from highbeam.pipelines.export import to_mlflow, to_rerun
    from highbeam.pipelines.paper import export_figures, export_tables
    from highbeam.schemas.display import printable
    from highbeam.storage.files import absolute
    from highbeam.storage.runs import load_run

    opened = list(map(load_run, runs))
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    try:
        if to in ("figures", "csv"):
            write = export_figures if to == "figures" else export_tables
            result = write(opened, absolute(output or to), overwrite=overwrite)
            options.print_warnings(result.warnings)
            done = "\n  ".join(
                [f"Wrote {len(result.files)} files to {output or to}:", *result.files]
            )
        elif len(opened) > 1:
            raise InputError(f"--to {to} takes one run at a time.")
        elif to == "mlflow":
            done = to_mlflow(opened[0], output)
        else:
            done = to_rerun(opened[0], output, overwrite=overwrite)
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get(error.name or "")) is None:
            raise
        raise InputError(
            f"This needs the extra {extra}: install highbeam as '.[{extra}]'."
        ) from None
    print(printable(done))
