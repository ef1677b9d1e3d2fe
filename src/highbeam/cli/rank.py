from typing import Annotated

from typer import Argument, Option

from highbeam.cli import _options as options


def rank(
    runs: Annotated[
        list[str],
        Argument(
            metavar="RUN...",
            help="Runs on the same labels. Those evaluated with the same --name are "
            "seeds of one model, and get a mean and a spread.",
        ),
    ],
    output: options.Output,
    metrics: Annotated[
        list[str] | None,
        Option(
            "--metric",
            metavar="NAME",
            help="A column of the table, or a pattern such as 'map_*'. May be repeated, and the "
            "first decides the order. By default, the benchmark's main metric.",
        ),
    ] = None,
    slices: Annotated[
        list[str] | None,
        Option(
            "--slice",
            metavar="NAME",
            help="Take the metrics on this part of the data, such as night or 'distance=*'. May "
            "be repeated, and all is the whole run.",
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        Option(metavar="RUN", help="Pair every run with this one, and not with the best."),
    ] = None,
    replicates: options.Replicates = 1000,
    seed: options.Seed = 0,
) -> None:
    """Put models in order, and write their table for a paper as LaTeX, Markdown and CSV."""
    from highbeam import comparisons
    from highbeam.reports.terminal import format_table
    from highbeam.schemas import ranking
    from highbeam.schemas.display import printable

    result = comparisons.rank(
        runs,
        output=output,
        metric=metrics,
        slice=slices,
        baseline=baseline,
        replicates=replicates,
        seed=seed,
    )
    options.print_warnings(result.warnings)
    written = f"{ranking.LATEX}, {ranking.MARKDOWN}, {ranking.CSV} and {ranking.REPORT}"
    blocks = [result.verdict, *map(format_table, result.tables), f"{output} has {written}."]
    print(printable("\n\n".join(blocks)))
