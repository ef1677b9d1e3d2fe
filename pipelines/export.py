"""`highbeam export`: a run in the tools where a team already looks at results."""

import json
import time
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.report.birds_eye import OUTCOMES, drawn_boxes
from highbeam.protocols.catalogue import benchmark_of
from highbeam.reports.terminal import caveats
from highbeam.schemas import run as layout
from highbeam.schemas.errors import InputError
from highbeam.storage import files
from highbeam.storage.runs import Run

_LONGEST_PARAMETER = 6000
_COLOURS = [(139, 150, 163), (37, 99, 235), (26, 160, 90), (220, 50, 47), (190, 170, 90)]
_SAMPLES_PER_TIMELINE = 200


def to_mlflow(run: Run, tracking_uri: str | None) -> str:
    """Logs the metrics, the settings and the report, where MLflow's own settings say by default."""
    import mlflow
    from mlflow.entities import Metric, Param

    if tracking_uri:
        mlflow.set_tracking_uri(tracking_uri)
    manifest, now = run.manifest, int(1000 * time.time())
    tags = {"highbeam.benchmark": manifest.benchmark, "highbeam.run_id": manifest.run_id}
    tags["highbeam.partial"] = json.dumps(manifest.partial)
    if mistakes := run.mistakes():
        tags["highbeam.mistakes"] = ", ".join(each.name for each in mistakes)
    about = " ".join(caveats(manifest.unofficial_settings, partial=manifest.partial)) or None
    settings = {name: json.dumps(each) for name, each in manifest.settings.items()}
    with (
        mlflow.start_run(run_name=_title(run), tags=tags, description=about) as started,
        TemporaryDirectory() as folder,
    ):
        mlflow.MlflowClient().log_batch(
            started.info.run_id,
            [Metric(name, value, now, 0) for name, value in run.flat_metrics().items()],
            [Param(name, text[:_LONGEST_PARAMETER]) for name, text in settings.items()],
        )
        for name in (layout.REPORT, layout.METRICS, layout.MANIFEST):
            Path(folder, name).write_bytes(files.read_bytes(files.join(run.path, name)))
        mlflow.log_artifacts(folder)
    return f"Logged {_title(run)} as the MLflow run {started.info.run_id}."


def to_rerun(run: Run, output: str | None, *, overwrite: bool) -> str:
    """One recording with a timeline for each scene, in the vehicle's frame."""
    import rerun as rr

    if not isinstance(benchmark := benchmark_of(run), BoxBenchmark):
        raise InputError(f"{run.path} is a run of {benchmark.name}, which has no boxes to show.")
    path = files.absolute(output or files.join(run.path, "recording.rrd"))
    if files.is_file(path) and not overwrite:
        raise InputError(f"{path} exists. Pass --overwrite to replace it.")
    samples = run.samples()
    boxes = drawn_boxes(benchmark, run.scan_matches(), samples).partition_by("sample", as_dict=True)
    parts = pl.format(
        "samples from {}",
        pl.col("sample").first().over(pl.int_range(pl.len()) // _SAMPLES_PER_TIMELINE),
    )
    scenes = samples.group_by(
        pl.coalesce(pl.col(f"^{benchmark.unit}$"), parts).alias("timeline"), maintain_order=True
    ).agg("sample")
    with TemporaryDirectory() as folder:
        recording = rr.RecordingStream("highbeam", recording_id=run.manifest.run_id)
        recording.save(local := Path(folder, "recording.rrd"))
        recording.send_recording_name(_title(run))
        recording.log("/", rr.ViewCoordinates.FLU, static=True)
        for scene, names in scenes.iter_rows():
            recording.reset_time()
            for step, name in enumerate(names):
                recording.set_time(str(scene), sequence=step)
                recording.log("sample", rr.TextDocument(name))
                _log_boxes(recording, boxes.get((name,)))
        recording.disconnect()
        with local.open("rb") as written, files.create(path) as stream:
            copyfileobj(written, stream)
    return f"Wrote {path}, with a timeline for each scene. Open it with: rerun FILE"


def _title(run: Run) -> str:
    """A partial run says so in its name, which is what every list and legend shows."""
    return f"{run.name} (partial)" if run.manifest.partial else run.name


def _log_boxes(recording: Any, boxes: pl.DataFrame | None) -> None:
    import rerun as rr

    for outcome, colour in zip(OUTCOMES, _COLOURS, strict=True):
        entity = outcome.replace(" ", "_")
        if boxes is None or (own := boxes.filter(outcome=outcome)).is_empty():
            recording.log(entity, rr.Clear(recursive=False))
            continue
        half = own["heading"].to_numpy() / 2
        shapes = rr.Boxes3D(
            centers=own["forward_m", "left_m", "up_m"].to_numpy(),
            sizes=own["length", "width", "height"].to_numpy(),
            quaternions=np.column_stack([0 * half, 0 * half, np.sin(half), np.cos(half)]),
            colors=colour,
            labels=own["text"].to_list(),
            show_labels=False,
        )
        recording.log(entity, shapes)
