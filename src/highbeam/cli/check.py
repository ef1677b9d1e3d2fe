import sys

from highbeam.cli import _options as options


def check(
    benchmark: options.BenchmarkName,
    predictions: options.Predictions,
    truth: options.Truth = None,
    split: options.Split = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    expectations: options.Expectations = None,
    beam_flags: options.BeamFlags = None,
) -> None:
    """Check the labels and predictions for mistakes, without scoring them."""
    options.start_early(None)
    from highbeam import api
    from highbeam.formats.configuration import parse_assignments
    from highbeam.reports.terminal import format_failures

    verdicts = api.check(
        benchmark,
        truth=truth,
        predictions=predictions,
        split=split,
        config=config,
        settings=parse_assignments(assignments or ()),
        expectations=expectations or (),
        beam_flags=beam_flags or (),
    )
    if warnings := format_failures(verdicts):
        print(warnings, file=sys.stderr)
    passed = sum(verdict.passed for verdict in verdicts)
    print(f"{passed} checks passed, {len(verdicts) - passed} warned, and none blocks.")
