"""Where a graph runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from highbeam.pipelines.local import run_locally


@dataclass(frozen=True)
class Runner:
    flags: Sequence[str] = ()

    def run(self, build: Callable[[Any], None], *, input_bytes: int) -> None:
        """Builds a pipeline with `build` and runs it."""
        run_locally(build, self.flags, input_bytes=input_bytes)


def load_runner(config: str | None, flags: Sequence[str]) -> Runner:
    return Runner(flags)
