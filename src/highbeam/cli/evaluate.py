import sys
from typing import Annotated

from typer import Option

from highbeam.cli import _options as options


def evaluate(
    benchmark: options.BenchmarkName,
    predictions: options.Predictions,
    output: options.Output,
    truth: options.Truth = None,
    name: Annotated[
        str | None,
        Option(
            "--name",
            metavar="TEXT",
            help="What to call this run in reports, such as the model's name.",
        ),
    ] = None,
    split: options.Split = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    expectations: options.Expectations = None,
    runner_config: options.RunnerConfig = None,
    shards: Annotated[
        int | None,
        Option(
            metavar="N",
            help="How many pieces to divide the data into for parallel work. By default this "
            "follows from its size. It affects speed and memory, but never the result.",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    beam_flags: options.BeamFlags = None,
) -> None:
    """Score a model's predictions, and write the metrics and a report to a folder."""
    options.start_early(runner_config)
    from highbeam import api
    from highbeam.formats.configuration import parse_assignments
    from highbeam.pipelines.launch import Submitted
    from highbeam.reports.terminal import format_failures

    try:
        run = api.evaluate(
            benchmark,
            truth=truth,
            predictions=predictions,
            output=output,
            name=name,
            split=split,
            config=config,
            settings=parse_assignments(assignments or ()),
            expectations=expectations or (),
            runner_config=runner_config,
            beam_flags=beam_flags or (),
            shards=shards,
            overwrite=overwrite,
        )
    except Submitted as submitted:
        print(submitted)
        return
    if warnings := format_failures(run.checks()):
        print(warnings, file=sys.stderr)
    print(run.manifest.summary)
