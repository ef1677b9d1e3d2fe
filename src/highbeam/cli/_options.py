"""The arguments that several commands take."""

import sys
from collections.abc import Iterable
from typing import Annotated

from typer import Argument, Option

from highbeam import processes

BenchmarkName = Annotated[
    str, Argument(metavar="BENCHMARK", help="Its name, from `highbeam benchmarks`.")
]
Truth = Annotated[str | None, Option(metavar="PATH", help="The ground-truth labels.")]
Predictions = Annotated[str, Option(metavar="PATH", help="The model's output.")]
Output = Annotated[str, Option(metavar="DIR", help="The folder to write the results to.")]
Split = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE", help="The samples to use: a split's name, or a file that lists them."
    ),
]
Config = Annotated[
    str | None, Option(metavar="FILE", help="A YAML or JSON file of the benchmark's settings.")
]
Assignments = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="One setting, which overrides --config. May be repeated."
    ),
]
Expectations = Annotated[
    list[str] | None,
    Option(
        metavar="FILE",
        help="Your own checks on the data, such as the fewest labels that a class may have. "
        "`highbeam expectations` writes a file to start from. May be repeated.",
    ),
]
RunnerConfig = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="Where the work is done: direct (on this machine, the default), flink (on an Apache "
        "Flink cluster), dataflow (on Google Cloud), or a YAML file that describes your cluster.",
    ),
]
Replicates = Annotated[
    int,
    Option(
        metavar="N",
        help="How many times the data is resampled to estimate the confidence intervals. "
        "More is steadier, but slower.",
    ),
]
Seed = Annotated[
    int,
    Option(
        metavar="N", help="The random seed for resampling. The same seed gives the same intervals."
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result at --output.")]
BeamFlags = Annotated[
    list[str] | None,
    Argument(
        metavar="[-- BEAM_FLAG...]",
        help="Rarely needed. Options after -- go to Apache Beam, the library that runs the work in "
        "parallel. For example, --direct_num_workers=4 uses four processes on this machine.",
    ),
]


def start_early(runner_config: str | None) -> None:
    """A local run's longest import goes on beside the command's own."""
    if runner_config is None:
        processes.start_expectations()


def print_warnings(warnings: Iterable[str]) -> None:
    from highbeam.schemas.display import printable

    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
