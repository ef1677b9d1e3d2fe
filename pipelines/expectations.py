"""`highbeam expectations`, and the drift between two runs."""

from highbeam.protocols.catalogue import benchmark_of
from highbeam.quality.drift import draft_suite, find_drift
from highbeam.schemas.errors import InputError
from highbeam.schemas.profile import TABLES, Profile
from highbeam.storage import documents, files
from highbeam.storage.runs import Run

_METRIC_MARGIN = 0.2


def write_suite(run: Run, path: str, *, overwrite: bool) -> int:
    """Returns the number of expectations."""
    if files.is_file(path) and not overwrite:
        raise InputError(f"{path} exists. Pass --overwrite to replace it.")
    scale, floors = benchmark_of(run).scale, {}
    for name in run.manifest.headline.values():
        if (value := run.metrics[name]) and (rising := scale(name).higher_is_better) is not None:
            key, sign = ("min_value", -1) if rising else ("max_value", 1)
            floors[name] = key, float(f"{value + sign * _METRIC_MARGIN * abs(value):.3g}")
    suite = draft_suite(run.manifest.benchmark, _profile(run), floors)
    documents.write(path, suite)
    return len(suite["expectations"])


def drift_between(baseline: Run, candidate: Run) -> list[str] | None:
    """None if a run has no profile, or the two are of different benchmarks."""
    if baseline.manifest.benchmark != candidate.manifest.benchmark:
        return None
    if not (baseline.profiled and candidate.profiled):
        return None
    return find_drift(_profile(baseline), _profile(candidate))


def _profile(run: Run) -> Profile:
    return {table: run.profile(table) for table in TABLES}
