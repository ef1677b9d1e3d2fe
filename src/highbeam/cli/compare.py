from typing import Annotated

from typer import Argument, Option

from highbeam.cli import _options as options
from highbeam.schemas.errors import GateError


def compare(
    baseline: Annotated[
        str,
        Argument(metavar="BASELINE_RUN", help="The output folder of the run to compare against."),
    ],
    candidate: Annotated[
        str, Argument(metavar="CANDIDATE_RUN", help="The output folder of the run to judge.")
    ],
    output: options.Output,
    gates: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="A YAML or JSON file of limits on the metrics, such as how far each may drop. "
            "If one is broken, the command exits with status 4.",
        ),
    ] = None,
    replicates: options.Replicates = 1000,
    seed: options.Seed = 0,
) -> None:
    """Show what changed between two runs, and whether it is more than noise."""
    from highbeam import comparisons

    result = comparisons.compare(
        baseline, candidate, output=output, gates=gates, replicates=replicates, seed=seed
    )
    options.print_warnings(result.warnings)
    print(result.summary)
    if failed := [f"{gate.subject} ({gate.rule})" for gate in result.gates if gate.failed]:
        raise GateError(f"{len(failed)} of {len(result.gates)} gates failed: {'; '.join(failed)}.")
