import sys
from datetime import datetime
from typing import Annotated

from typer import Argument, Option


def nightly(
    config: Annotated[
        str,
        Argument(
            metavar="CONFIG",
            help="A YAML file that lists the models, where their predictions are, "
            "and the limits (gates) that their metrics must meet.",
        ),
    ],
    date: Annotated[
        datetime | None,
        Option(
            formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The date to score. By default, today."
        ),
    ] = None,
    overwrite: Annotated[
        bool,
        Option("--overwrite", help="Score and judge the date again, even if nothing has changed."),
    ] = False,
) -> None:
    """Score each model's predictions of one date, look for regressions and update the history."""
    from highbeam.pipelines.nightly import require_passed, run_nightly
    from highbeam.reports.history_report import format_nights
    from highbeam.schemas.display import printable

    def tell(progress: str) -> None:
        print(printable(progress), file=sys.stderr)

    nights, report = run_nightly(config, date.date() if date else None, tell, overwrite=overwrite)
    print(f"{format_nights(nights)}\n\nOpen {printable(report)}")
    require_passed(nights)
