"""Evaluations as command lines, and what it means for two runs to agree."""

from polars.testing import assert_frame_equal

from highbeam.storage import files


def evaluation(benchmark, inputs, output, *more):
    named = (f"--{name}={value}" for name, value in inputs.items())
    return ["evaluate", benchmark, *named, f"--output={output}", *more]


def assert_same_result(run, expected):
    stored, wanted = (files.read_bytes(f"{each.path}/metrics.json") for each in (run, expected))
    assert stored == wanted
    assert expected.matches().height > 0
    assert_frame_equal(run.matches(), expected.matches(), check_exact=True)
    published = [files.relative(file.path, run.path) for file in files.list_files(run.path)]
    assert published == sorted([*run.manifest.files, "run.json"])
