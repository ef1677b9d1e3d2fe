"""The local engine: Beam's FnApiRunner."""

from collections.abc import Callable, Sequence
from typing import Any

from highbeam.pipelines.imports import import_beam


def run_locally(build: Callable[[Any], None], flags: Sequence[str], *, input_bytes: int) -> None:
    """Runs a graph on this machine. `flags` are Beam's, and hold no `--runner`."""
    beam = import_beam()
    options = beam.options.pipeline_options.PipelineOptions(list(flags))
    pipeline = beam.Pipeline("FnApiRunner", options)
    build(pipeline)
    pipeline.run().wait_until_finish()
