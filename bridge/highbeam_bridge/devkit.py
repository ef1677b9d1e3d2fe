"""Stand-ins for the nuScenes devkit's two evaluators, so that their callers change only an import.

They need the devkit only to load boxes for a subclass that reads them, to give a subclass the
devkit's own result objects, and to take over where highbeam gives no result.
"""

from __future__ import annotations

import json
import os
from collections.abc import KeysView, Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, NoReturn

from . import devkit_boxes, devkit_plots
from .devkit_configs import DetectionConfig, TrackingConfig, config_factory
from .errors import HighbeamError, InputError, QualityError
from .runs import PathLike, Run, evaluate_quietly, show_warnings

__all__ = [
    "DetectionConfig",
    "DetectionEval",
    "NuScenes",
    "NuScenesEval",
    "TrackingConfig",
    "TrackingEval",
    "config_factory",
]

SUMMARY, DETAILS = "metrics_summary.json", "metrics_details.json"
_REPORT = "report.html"


@dataclass(frozen=True)
class NuScenes:
    """Takes the arguments of the devkit's class of this name, and loads nothing."""

    version: str = "v1.0-mini"
    dataroot: str = "/data/sets/nuscenes"
    verbose: bool = True
    map_resolution: float = 0.1


def score_as_the_devkit(
    benchmark: str, output: PathLike, settings: Mapping[str, Any], **options: Any
) -> Run:
    """A model may find nothing at all early in its training, and then scores 0.

    The setting that allows this would also allow missing samples, which the devkit refuses.
    """
    try:
        return evaluate_quietly(benchmark, output, settings, **options)
    except QualityError as error:
        if "[no_predictions]" not in str(error) or "[missing_samples]" in str(error):
            raise
    return evaluate_quietly(benchmark, output, {**settings, "missing_samples": "empty"}, **options)


def _devkit(module: str) -> Any:
    return import_module(f"nuscenes.{module}")


class _Result:
    """One of the devkit's two files. It turns into the devkit's object when it is used as one.

    Importing the devkit takes seconds, and most callers only serialise the result again.
    """

    def __init__(self, content: dict[str, Any], deserialize: Any) -> None:
        self._content, self._deserialize, self._object = content, deserialize, None

    def serialize(self) -> dict[str, Any]:
        return {**self._content, **({} if self._object is None else self._object.serialize())}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._built(), name)

    def __getitem__(self, key: Any) -> Any:
        return self._built()[key]

    def _built(self) -> Any:
        if self._object is None:
            self._object = self._deserialize(self._content)
        return self._object


class StandIn:
    """`cfg` may be the devkit's own. `run_dir` keeps highbeam's run folder, in place of another."""

    BENCHMARK: ClassVar[str]

    cfg: Any
    result_path: str
    eval_set: str
    output_dir: str | None
    verbose: bool
    plot_dir: str
    run_dir: PathLike | None = None
    _report: bytes | None = None

    def _run(
        self, scratch: str, settings: Mapping[str, Any], **inputs: Any
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Scores with highbeam and prints its tables. Gives the devkit's summary and details."""
        folder = os.fspath(self.run_dir or os.path.join(scratch, "run"))
        # The devkit scores whichever scenes of a split the tables have.
        settings = {**settings, "partial_split": True}
        print(self._score(output=folder, overwrite=True, settings=settings, **inputs))
        summary, details, manifest = (
            json.loads(self._read(os.path.join(folder, name)))
            for name in (SUMMARY, DETAILS, "run.json")
        )
        self._report = self._read(os.path.join(folder, _REPORT))
        if manifest["partial"]:
            summary["partial"] = True
        return summary, details

    def _give_way(self, error: HighbeamError) -> None:
        """A training must not stop where the devkit would let it go on."""
        if find_spec("nuscenes") is None:
            raise error
        show_warnings([f"highbeam gave no result, so the devkit takes over. {error}"])

    def _save(self, summary: Mapping[str, Any], details: Mapping[str, Any], report: bool) -> None:
        if self.output_dir is None:
            return
        for name, content in ((SUMMARY, summary), (DETAILS, details)):
            self._write(os.path.join(self.output_dir, name), json.dumps(content, indent=2).encode())
        if report and self._report is not None:
            self._write(os.path.join(self.output_dir, _REPORT), self._report)

    def _save_plots(self, plots: Any) -> None:
        """`plots` yields the name and content of each file, which it draws with matplotlib."""
        if self.output_dir is not None and find_spec("matplotlib") is not None:
            for name, content in plots:
                self._write(os.path.join(self.plot_dir, name), content)

    def _set_folders(self, output_dir: str | None, run_dir: PathLike | None) -> None:
        self.output_dir, self.run_dir = output_dir, run_dir
        self.plot_dir = os.path.join(output_dir or "", "plots")

    def _make_plot_dir(self) -> None:
        """A subclass's `render` expects the folder, which the devkit's constructor makes."""
        if self.output_dir is not None and "://" not in os.fspath(self.plot_dir):
            os.makedirs(self.plot_dir, exist_ok=True)

    def _settings(self) -> dict[str, Any]:
        """The devkit scores and averages over `class_names`, which `serialize` leaves out."""
        settings = self.cfg.serialize()
        ranges = settings["class_range"]
        names = getattr(self.cfg, "class_names", ranges)
        if unknown := [name for name in names if name not in ranges]:
            # The devkit's own object keeps the keys of a `class_range` that has been replaced.
            if not isinstance(names, KeysView):
                self._refuse(f"class_names has {unknown[0]!r}. Give it a range in class_range.")
            names = ranges
        return {**settings, "class_range": {name: ranges[name] for name in names}}

    # `highbeam.devkit` replaces these four, to work in its own process and with buckets.

    def _score(self, **arguments: Any) -> str:
        """Writes the run folder and shows the warnings. Gives the text to print."""
        run = score_as_the_devkit(self.BENCHMARK, **arguments)
        show_warnings(run.warnings.values())
        return run.summary

    def _read(self, path: str) -> bytes:
        return Path(path).expanduser().read_bytes()

    def _write(self, path: str, content: bytes) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)

    def _refuse(self, message: str) -> NoReturn:
        raise InputError(message)


class DetectionEval(StandIn):
    """Scores the files, or `gt_boxes` and `pred_boxes` once either has been read or set.

    `nusc` needs only a `dataroot` and a `version`. `overlap_test`, `eval_mask` and `data_infos` are
    the further arguments of BEVFormer's subclass, where the last two have no effect either.
    """

    BENCHMARK = "nuscenes"
    _LOADED = ("gt_boxes", "pred_boxes", "sample_tokens", "meta")

    def __init__(
        self,
        nusc: Any,
        config: Any,
        result_path: str,
        eval_set: str,
        output_dir: str | None = None,
        verbose: bool = True,
        overlap_test: bool = False,
        eval_mask: bool = False,
        data_infos: Any = None,
        *,
        run_dir: PathLike | None = None,
    ) -> None:
        if overlap_test:
            self._refuse(
                "overlap_test needs the filter of your own subclass. Keep that subclass, and "
                "import its base class NuScenesEval from here."
            )
        self.nusc, self.cfg, self.verbose = nusc, config, verbose
        self.result_path, self.eval_set = result_path, eval_set
        self.overlap_test, self.eval_mask, self.data_infos = overlap_test, eval_mask, data_infos
        self._set_folders(output_dir, run_dir)

    def __getattr__(self, name: str) -> Any:
        """The devkit loads and filters the boxes when they are first asked for, which is slow."""
        if name not in self._LOADED:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if find_spec("nuscenes") is None:
            raise AttributeError(f"Only the devkit can load `{name}`. Install nuscenes-devkit.")
        nusc = self.nusc
        if isinstance(nusc, NuScenes):
            nusc = _devkit("nuscenes").NuScenes(nusc.version, nusc.dataroot, verbose=False)
        with TemporaryDirectory(prefix="highbeam-") as unused:
            loaded = _devkit("eval.detection.evaluate").DetectionEval(
                nusc, self.cfg, self.result_path, self.eval_set, unused, self.verbose
            )
        for each in self._LOADED:
            vars(self).setdefault(each, getattr(loaded, each))
        return vars(self)[name]

    def evaluate(self) -> tuple[Any, Any]:
        """The devkit's `DetectionMetrics` and `DetectionMetricDataList`."""
        try:
            summary, details = self._score_boxes_or_files()
        except HighbeamError as error:
            self._give_way(error)
            metrics, curves = _devkit("eval.detection.evaluate").DetectionEval.evaluate(self)
            return metrics, curves
        # In memory the devkit's thresholds are numbers, and only its file has them as text.
        summary["label_aps"] = {
            name: {float(threshold): ap for threshold, ap in aps.items()}
            for name, aps in summary["label_aps"].items()
        }
        return _Result(summary, self._metrics_of), _Result(details, self._curves_of)

    def _score_boxes_or_files(self) -> tuple[dict[str, Any], dict[str, Any]]:
        settings = self._settings()
        with TemporaryDirectory(prefix="highbeam-") as scratch:
            if {*vars(self), *dir(type(self))}.isdisjoint(("gt_boxes", "pred_boxes")):
                return self._run(
                    scratch,
                    truth=os.path.join(self.nusc.dataroot, self.nusc.version),
                    predictions=self.result_path,
                    split=self.eval_set,
                    settings=settings,
                )
            inputs = devkit_boxes.as_inputs(self.gt_boxes, self.pred_boxes, settings, scratch)
            summary, details = self._run(scratch, **inputs)
        return {**summary, "cfg": settings}, details

    def _metrics_of(self, summary: Mapping[str, Any]) -> Any:
        """The devkit's `deserialize` would refuse a configuration with other classes."""
        metrics = _devkit("eval.detection.data_classes").DetectionMetrics(self.cfg)
        metrics.add_runtime(summary["eval_time"])
        for key, add in (
            ("label_aps", metrics.add_label_ap),
            ("label_tp_errors", metrics.add_label_tp),
        ):
            for name, figures in summary[key].items():
                for figure in figures.items():
                    add(name, *figure)
        return metrics

    def _curves_of(self, details: Mapping[str, Any]) -> Any:
        return _devkit("eval.detection.data_classes").DetectionMetricDataList.deserialize(details)

    def render(self, metrics: Any, md_list: Any) -> None:
        self._save_plots(devkit_plots.of_detection(metrics.serialize(), md_list.serialize()))

    def main(self, plot_examples: int = 0, render_curves: bool = True) -> dict[str, Any]:
        """`render_curves` or `plot_examples` add highbeam's report, which has the examples."""
        self._report = None
        metrics, curves = self.evaluate()
        summary: dict[str, Any] = metrics.serialize()
        if "meta" in vars(self):
            summary["meta"] = dict(self.meta)
        if self._report is None:  # highbeam did not score, and so has printed nothing.
            print(f"mAP: {summary['mean_ap']:.4f}\nNDS: {summary['nd_score']:.4f}")
            if type(self).evaluate is not DetectionEval.evaluate:
                show_warnings([_OWN_EVALUATE.format(type(self).__name__)])
        self._save(summary, curves.serialize(), bool(render_curves or plot_examples))
        if render_curves:
            if type(self).render is not DetectionEval.render:
                self._make_plot_dir()
            self.render(metrics, curves)
        return summary


_OWN_EVALUATE = (
    "{0}.evaluate computed these figures, and not highbeam. If it is a copy of the devkit's "
    "method, as in BEVFormer and UniAD, add the line `del {0}.evaluate` below the class."
)


class TrackingEval(StandIn):
    """`render_classes` is taken and not used: the report draws the worst tracks of all classes."""

    BENCHMARK = "nuscenes-tracking"

    def __init__(
        self,
        config: Any,
        result_path: str,
        eval_set: str,
        output_dir: str | None,
        nusc_version: str,
        nusc_dataroot: str,
        verbose: bool = True,
        render_classes: list[str] | None = None,
        *,
        run_dir: PathLike | None = None,
    ) -> None:
        self.cfg, self.verbose, self.render_classes = config, verbose, render_classes
        self.result_path, self.eval_set = result_path, eval_set
        self._tables = nusc_version, nusc_dataroot
        self._set_folders(output_dir, run_dir)

    def render(self, md_list: Any) -> None:
        self._save_plots(devkit_plots.of_tracking(md_list.serialize()))

    def main(self, render_curves: bool = True) -> dict[str, Any]:
        """`render_curves` adds highbeam's report."""
        for name in ("evaluate", "tracks_gt", "tracks_pred"):
            if hasattr(self, name):
                self._refuse(
                    f"{type(self).__name__} has its own `{name}`, which this stand-in could only "
                    "ignore. Write the tracks to flat tables, and give those to "
                    f"evaluate({self.BENCHMARK!r}, truth=, predictions=, output=)."
                )
        settings = self._settings()
        settings["tracking_names"] = list(settings["class_range"])
        with TemporaryDirectory(prefix="highbeam-") as scratch:
            try:
                summary, details = self._run(
                    scratch,
                    truth=os.path.join(*reversed(self._tables)),
                    predictions=self.result_path,
                    split=self.eval_set,
                    settings=settings,
                )
            except HighbeamError as error:
                self._give_way(error)
                summary, details = self._by_the_devkit(scratch)
        self._save(summary, details, render_curves)
        if render_curves:
            if type(self).render is not TrackingEval.render:
                self._make_plot_dir()
            self.render(_Result(details, self._curves_of))
        return summary

    def _by_the_devkit(self, folder: str) -> tuple[dict[str, Any], dict[str, Any]]:
        summary = (
            _devkit("eval.tracking.evaluate")
            .TrackingEval(
                self._own_config(), self.result_path, self.eval_set, folder, *self._tables
            )
            .main(render_curves=False)
        )
        return summary, json.loads(Path(folder, DETAILS).read_bytes())

    def _own_config(self) -> Any:
        """The devkit's object. Making it also sets the length of the devkit's curves."""
        return _devkit("eval.tracking.data_classes").TrackingConfig.deserialize(
            self.cfg.serialize()
        )

    def _curves_of(self, details: Mapping[str, Any]) -> Any:
        self._own_config()
        classes = _devkit("eval.tracking.data_classes")
        return classes.TrackingMetricDataList.deserialize(details, classes.TrackingMetricData)


NuScenesEval = DetectionEval
