"""A model of the nightly file, checked and ready to be scored."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import xxhash

from highbeam.formats.configuration import read_settings
from highbeam.pipelines.compare.comparable import SAMPLE_POLICIES
from highbeam.pipelines.compare.judging import check_gates
from highbeam.pipelines.evaluate import read_suites, run_evaluation
from highbeam.pipelines.nightly.job_file import locate_inputs, on_date
from highbeam.protocols.catalogue import BrokenPluginError, benchmark_of, find_benchmark, package_of
from highbeam.runners.runner import Runner
from highbeam.schemas.benchmark import Benchmark, Job
from highbeam.schemas.errors import InputError
from highbeam.schemas.history import Digests, Night
from highbeam.schemas.nightly import BEST_PASSED, DATE_FIELD, LAST_PASSED, Model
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
    has_daily_truth: bool

    @classmethod
    def of(
        cls, model: Model, date: datetime.date, runner: Runner, source: str, history: str = ""
    ) -> "Candidate":
        """Refuses a misspelt benchmark, setting, baseline, metric or slice."""
        daily = bool(DATE_FIELD.search(model.truth or ""))
        try:
            model = locate_inputs(model, source, date)
            kind = find_benchmark(str(model.benchmark))
            paths = {
                name: on_date(value, date)
                for name, value in model.settings.items()
                if name in kind.Settings.PATHS and isinstance(value, str)
            }
            settings = read_settings(kind.Settings, model.config, model.settings | paths, source)
            benchmark = kind(settings)
            check_gates(model.gates, benchmark, "gates")
            suites = read_suites(benchmark, model.expectations)
        except BrokenPluginError:
            raise
        except InputError as error:
            raise InputError(f"{source}, model {model.name!r}: {error}") from None
        return cls(model, benchmark, settings, runner, suites, history, daily)

    def fingerprint(self, predictions: str) -> Inputs:
        """Reads every input, since a copy has a new date and an edit may keep the old one."""
        job = self._job(predictions, Staging(self.history))
        return resolve(fingerprints.fingerprint_job(self.benchmark, job, self.history))

    def digests(self, inputs: Inputs) -> Digests:
        others = {role: fingerprint.digest for role, fingerprint in inputs.items()}
        predictions = others.pop("predictions")
        split = None if "split" in inputs else self.model.split
        settings = self.settings.model_dump(mode="json")
        scorer = " ".join(filter(None, [self.benchmark.name, package_of(self.benchmark.name)]))
        return Digests(
            predictions=predictions,
            protocol=_digest(scorer, settings, split, others),
            rules=_rules(self.model),
        )

    def same_rules(self, night: Night) -> bool:
        """Whether the night was judged by today's gates and choice of baseline."""
        rules = [_rules(self.model)]
        if night.format_version == 1 and self.model.baseline == BEST_PASSED:
            # That was the default then, and an upgrade alone judges no night again.
            rules.append(_rules(self.model.model_copy(update={"baseline": LAST_PASSED})))
        return night.digests is not None and night.digests.rules in rules

    def same_outputs(self, run: Run, inputs: Inputs) -> bool:
        """Whether the run scored what the model wrote for `inputs`."""
        return not _differing(run.manifest.inputs, inputs) & _MODEL_OUTPUTS

    def same_protocol(self, run: Run, inputs: Inputs) -> bool:
        """Whether the run had today's benchmark, split, settings and truth, wherever they lay."""
        manifest = run.manifest
        return (
            manifest.benchmark == self.benchmark.name
            and manifest.package == package_of(self.benchmark.name)
            and self._same_settings(run)
            and ("split" in inputs or manifest.split == self.model.split)
            and _differing(manifest.inputs, inputs) <= {"truth", *_MODEL_OUTPUTS}
            and self.same_truth(run, inputs)
        )

    def same_truth(self, run: Run, inputs: Inputs) -> bool:
        differs = "truth" in _differing(run.manifest.inputs, inputs)
        return not differs or self._had_whole_truth(run)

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

    def _same_settings(self, run: Run) -> bool:
        """Files count by their content. Stricter defaults for missing samples change no figure."""
        left_to_defaults = (
            SAMPLE_POLICIES - self.settings.model_fields_set - run.manifest.departures.keys()
        )
        ignored = {*self.settings.PATHS, *(() if run.manifest.partial else left_to_defaults)}
        before, now = benchmark_of(run).settings, self.settings
        return bool(before.model_dump(exclude=ignored) == now.model_dump(exclude=ignored))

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


def _rules(model: Model) -> str:
    stated = model.model_dump(include={"gates", "baseline"})
    drift = [] if model.drift == "warn" else [model.drift]
    return _digest(stated["gates"], stated["baseline"], *drift)


def _digest(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(values, order="sorted"))
