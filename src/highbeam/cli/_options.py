"""The arguments that several commands take."""

from typing import Annotated

from typer import Argument, Option

from highbeam import processes

BenchmarkName = Annotated[
    str, Argument(metavar="BENCHMARK", help="`highbeam benchmarks` lists them.")
]
Truth = Annotated[str | None, Option(metavar="PATH", help="The labels.")]
Predictions = Annotated[str, Option(metavar="PATH", help="The model's output.")]
Output = Annotated[str, Option(metavar="DIR", help="The folder to write.")]
Split = Annotated[str | None, Option(metavar="NAME|FILE", help="The samples to score.")]
Config = Annotated[str | None, Option(metavar="FILE", help="Settings, in YAML or JSON.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. May be repeated.")
]
Expectations = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="A suite of Great Expectations on the profile. May be repeated."),
]
RunnerConfig = Annotated[
    str | None, Option(metavar="NAME|FILE", help="direct (the default), flink, dataflow or a file.")
]
Replicates = Annotated[int, Option(metavar="N", help="The bootstrap's replicates.")]
Seed = Annotated[int, Option(metavar="N", help="The bootstrap's seed.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a finished result.")]
BeamFlags = Annotated[
    list[str] | None, Argument(metavar="[-- BEAM_FLAG...]", help="Options for Beam.")
]


def start_early(runner_config: str | None) -> None:
    """A local run's longest import goes on beside the command's own."""
    if runner_config is None:
        processes.start_expectations()
