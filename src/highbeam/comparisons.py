"""What is done with finished runs, from Python."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from highbeam.comparison.bootstrap import REPLICATES
from highbeam.formats.gates import read_gates
from highbeam.pipelines.compare import compare_runs
from highbeam.pipelines.compare.judging import check_gates_on
from highbeam.pipelines.rank import rank_runs
from highbeam.pipelines.reslice import slice_run
from highbeam.schemas.comparison import Comparison
from highbeam.schemas.errors import InputError
from highbeam.schemas.gates import Gate, GateFile
from highbeam.schemas.ranking import Ranking
from highbeam.storage import files
from highbeam.storage.runs import Run, load_run

PathLike = str | os.PathLike[str]

MIN_REPLICATES, MAX_REPLICATES = 100, 10_000


def compare(
    baseline: Run | PathLike,
    candidate: Run | PathLike,
    *,
    output: PathLike,
    gates: PathLike | Sequence[Mapping[str, Any]] | None = None,
    replicates: int = REPLICATES,
    seed: int = 0,
) -> Comparison:
    """Compares two runs, and writes the comparison to the folder `output`.

    `gates` is a file, or the list that it would hold. A failed gate raises nothing: see `passed`.
    Raises `InputError` for a misspelt gate, and for runs whose truth, samples or settings differ.
    """
    _check_resampling(replicates, seed)
    source, rules = _gates(gates)
    before, after = _opened(baseline), _opened(candidate)
    check_gates_on(rules, [before, after], source)
    return compare_runs(
        before, after, files.absolute(output), rules, replicates=replicates, seed=seed
    )


def rank(
    runs: Sequence[Run | PathLike],
    *,
    output: PathLike,
    metric: str | Sequence[str] | None = None,
    slice: str | Sequence[str] | None = None,
    baseline: Run | PathLike | None = None,
    replicates: int = REPLICATES,
    seed: int = 0,
) -> Ranking:
    """Writes the table of models by metrics, with paired intervals, to the folder `output`.

    `metric` and `slice` each take one name or pattern, or several. The first decides the order.
    Each model is paired with the `baseline`, or else with the best. Runs of one name are its seeds.
    """
    _check_resampling(replicates, seed)
    metrics, slices = ([each] if isinstance(each, str) else each or [] for each in (metric, slice))
    against = None if baseline is None else _opened(baseline)
    opened, folder = list(map(_opened, runs)), files.absolute(output)
    return rank_runs(opened, folder, metrics, slices, against, replicates, seed)


def reslice(
    run: Run | PathLike,
    *,
    output: PathLike,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Run:
    """Writes a new run with other slices or operating points, from the records of `run` alone."""
    file = None if config is None else os.fspath(config)
    slice_run(_opened(run), file, settings or {}, files.absolute(output), overwrite=overwrite)
    return load_run(output)


def _opened(run: Run | PathLike) -> Run:
    return run if isinstance(run, Run) else load_run(run)


def _check_resampling(replicates: int, seed: int) -> None:
    if not MIN_REPLICATES <= replicates <= MAX_REPLICATES:
        raise InputError(
            f"The number of replicates is {replicates:,}, "
            f"and must be from {MIN_REPLICATES} to {MAX_REPLICATES:,}."
        )
    if seed < 0:
        raise InputError(f"The seed is {seed}, and must not be negative.")


def _gates(gates: PathLike | Sequence[Mapping[str, Any]] | None) -> tuple[str, list[Gate]]:
    if isinstance(gates, str | os.PathLike):
        return os.fspath(gates), read_gates(files.absolute(gates))
    return "Gates", GateFile.parse({"gates": gates}, "Gates").gates if gates else []
