"""A model of the nightly file, checked and ready to be scored."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import xxhash

from highbeam.formats.configuration import read_settings
from highbeam.pipelines.compare import check_gates
from highbeam.pipelines.evaluate import read_suites, run_evaluation
from highbeam.pipelines.nightly.job_file import locate_inputs
from highbeam.protocols.catalogue import benchmark_of, find_benchmark
from highbeam.runners.runner import Runner
from highbeam.schemas.benchmark import Benchmark, Job
from highbeam.schemas.errors import InputError
from highbeam.schemas.history import Digests
from highbeam.schemas.nightly import Model
from highbeam.schemas.planning import resolve
from highbeam.schemas.profile import Suite
from highbeam.schemas.run import Fingerprint
from highbeam.schemas.settings import Settings
from highbeam.storage import fingerprints
from highbeam.storage.runs import Run, load_run
from highbeam.storage.staging import Staging

Inputs = Mapping[str, Fingerprint]
"""A run's inputs, by role."""

_MODEL_OUTPUTS = {"predictions", "traces"}


@dataclass(frozen=True)
class Candidate:
    model: Model
    benchmark: Benchmark[Any]
    settings: Settings
    runner: Runner
    suites: Sequence[Suite]
    history: str
    """The folder of the history, which is no input even where it lies inside one."""

    @classmethod
    def of(cls, model: Model, runner: Runner, source: str, history: str = "") -> "Candidate":
        """Refuses a misspelt benchmark, setting, baseline, metric or slice."""
        try:
            model = locate_inputs(model, source)
            kind = find_benchmark(str(model.benchmark))
            settings = read_settings(kind.Settings, model.config, model.settings, source)
            benchmark = kind(settings)
            check_gates(model.gates, benchmark, "gates")
            suites = read_suites(benchmark, model.expectations)
        except InputError as error:
            raise InputError(f"{source}, model {model.name!r}: {error}") from None
        return cls(model, benchmark, settings, runner, suites, history)

    def fingerprint(self, predictions: str) -> Inputs:
        """Reads every input, since a copy has a new date and an edit may keep the old one."""
        job = self._job(predictions, Staging(self.history))
        return resolve(fingerprints.fingerprint_job(self.benchmark, job, self.history))

    def digests(self, inputs: Inputs) -> Digests:
        others = {role: fingerprint.digest for role, fingerprint in inputs.items()}
        predictions = others.pop("predictions")
        split = None if "split" in inputs else self.model.split
        settings = self.settings.model_dump(mode="json")
        drift = [] if self.model.drift == "warn" else [self.model.drift]
        return Digests(
            predictions=predictions,
            protocol=_digest(self.benchmark.name, settings, split, others),
            rules=_digest(
                [gate.model_dump() for gate in self.model.gates], self.model.baseline, *drift
            ),
        )

    def same_outputs(self, run: Run, inputs: Inputs) -> bool:
        """Whether the run scored what the model wrote for `inputs`."""
        return not _differing(run.manifest.inputs, inputs) & _MODEL_OUTPUTS

    def same_protocol(self, run: Run, inputs: Inputs) -> bool:
        """Whether the run had today's benchmark, split, settings and truth, wherever they lay."""
        manifest, paths = run.manifest, set(self.settings.PATHS)
        if manifest.benchmark != self.benchmark.name:
            return False
        settings = benchmark_of(run).settings
        differing = _differing(manifest.inputs, inputs) - _MODEL_OUTPUTS
        return (
            settings.model_dump(exclude=paths) == self.settings.model_dump(exclude=paths)
            and ("split" in inputs or manifest.split == self.model.split)
            and (not differing or (differing == {"truth"} and self._had_whole_truth(run)))
        )

    def same_suites(self, run: Run) -> bool:
        return run.manifest.suites == [suite.digest for suite in self.suites]

    def evaluate(
        self,
        predictions: str,
        inputs: Inputs,
        output: str,
        date: datetime.date,
        *,
        checked: bool = True,
    ) -> Run:
        """A baseline that is scored again is not `checked` by today's suites."""
        staging = Staging(output)
        job = replace(
            self._job(predictions, staging),
            name=f"{self.model.name}, {date}",
            suites=self.suites if checked else (),
        )
        run_evaluation(self.benchmark, job, staging, self.runner)
        if not self.same_outputs(run := load_run(output), inputs):
            raise InputError(f"{predictions} was still being written. Run this date again.")
        return run

    def _had_whole_truth(self, run: Run) -> bool:
        """The first release fingerprinted every file of the truth's folder, scored or not."""
        stored, truth = run.manifest.inputs.get("truth"), self.model.truth
        if not (stored and truth):
            return False
        whole = fingerprints.input_files([truth], self.history)
        if (len(whole), sum(file.size for file in whole)) != (stored.files, stored.bytes):
            return False
        found = resolve(fingerprints.fingerprint({"truth": [truth]}, self.history))
        return found["truth"].digest == stored.digest

    def _job(self, predictions: str, staging: Staging) -> Job[Any]:
        model = self.model
        return Job(model.truth, predictions, model.split, self.settings, staging.private("scratch"))


def _differing(before: Inputs, after: Inputs) -> set[str]:
    old, new = ({(role, each.digest) for role, each in side.items()} for side in (before, after))
    return {role for role, _ in old ^ new}


def _digest(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(values, order="sorted"))
