"""A model of the nightly file, checked and ready to be scored."""

from dataclasses import dataclass
from typing import Any

import msgspec
import xxhash

from highbeam.pipelines.catalogue import find_benchmark
from highbeam.pipelines.comparing import check_gates
from highbeam.pipelines.launch import run_evaluation
from highbeam.pipelines.runners import Runner
from highbeam.readers.configuration import read_settings
from highbeam.readers.nightly import locate_inputs
from highbeam.readers.runs import Run, load_run
from highbeam.schemas.benchmark import Benchmark, Job
from highbeam.schemas.errors import InputError
from highbeam.schemas.history import Digests
from highbeam.schemas.nightly import Model
from highbeam.schemas.settings import Settings
from highbeam.schemas.survey import resolve
from highbeam.storage import files, fingerprints
from highbeam.storage.staging import Staging


@dataclass(frozen=True)
class Candidate:
    model: Model
    benchmark: Benchmark[Any]
    settings: Settings
    runner: Runner

    @classmethod
    def of(cls, model: Model, runner: Runner, source: str) -> "Candidate":
        """Refuses a misspelt benchmark, setting, baseline, metric or slice."""
        try:
            model = locate_inputs(model, source)
            benchmark = find_benchmark(str(model.benchmark))
            settings = read_settings(benchmark.settings, model.config, model.settings)
            check_gates(model.gates, benchmark, settings, "gates")
        except InputError as error:
            raise InputError(f"{source}, model {model.name!r}: {error}") from None
        return cls(model, benchmark, settings, runner)

    def digests(self, predictions: str, output: str) -> Digests:
        """Reads every input, since a copy has a new date and an edit may keep the old one."""
        sources = dict(self.benchmark.sources(self._job(predictions, Staging(output))))
        split = self.model.split
        if split and files.is_file(split):
            sources["split"], split = [split], None
        found = resolve(fingerprints.fingerprint(sources, output))
        inputs = {role: fingerprint.digest for role, fingerprint in found.items()}
        gates = [gate.model_dump() for gate in self.model.gates]
        return Digests(
            predictions=inputs.pop("predictions"),
            protocol=_digest(
                self.benchmark.name, self.settings.model_dump(mode="json"), split, inputs
            ),
            rules=_digest(gates, self.model.baseline),
        )

    def evaluate(self, predictions: str, output: str) -> Run:
        staging = Staging(output)
        run_evaluation(self.benchmark, self._job(predictions, staging), staging, self.runner)
        return load_run(output)

    def _job(self, predictions: str, staging: Staging) -> Job[Any]:
        model = self.model
        return Job(model.truth, predictions, model.split, self.settings, staging.private("scratch"))


def _digest(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(values, order="sorted"))
