from typing import Annotated

from typer import Argument, Option

from highbeam.cli import _options as options


def rank(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Runs on the same labels.")],
    output: options.Output,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="By default, the first of the headline.")
    ] = None,
    replicates: options.Replicates = 1000,
    seed: options.Seed = 0,
) -> None:
    """Order several runs, and say which cannot be told from the best."""
    from highbeam import comparisons
    from highbeam.reports.terminal import format_table
    from highbeam.schemas.display import printable

    result = comparisons.rank(runs, output=output, metric=metric, replicates=replicates, seed=seed)
    print(f"{printable(result.verdict)}\n\n{format_table(result.shown)}")
