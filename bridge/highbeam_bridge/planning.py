"""The planned paths in the results of UniAD, VAD and SparseDrive, for `nuscenes-planning`.

Each function takes what the framework's result file holds, writes the JSON file `path`, and gives
that path, to serve as `predictions`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable

import numpy as np

from .arrays import floats
from .errors import InputError
from .runs import PathLike

__all__ = ["from_sparsedrive", "from_uniad", "from_vad"]

_STEPS = 6


def from_uniad(results: Any, path: PathLike) -> str:
    """UniAD's metric negates x in place before `planning_traj` is saved. This undoes it."""
    results = _listed(results)
    tokens = _each(results, "results", lambda result: result["token"])
    paths = _each(results, "results", lambda result: _path(result["planning_traj"]) * [-1, 1])
    return _write(tokens, paths, path)


def from_vad(results: Any, infos: Any, path: PathLike) -> str:
    """VAD saves each step's offset, for three commands. This sums those of the sample's command.

    A list of results names no sample, so `infos` must be those that the model ran on. They are not
    read for `results_nusc.pkl`, which has its plans by token.
    """

    def listed(result: Mapping[str, Any]) -> Any:
        saved = result.get("pts_bbox", result)
        return commanded(saved["ego_fut_preds"], saved["ego_fut_cmd"])

    def commanded(offsets: Any, one_hot: Any) -> Any:
        plans, command = floats(offsets), floats(one_hot).ravel()
        if len(chosen := np.flatnonzero(command)) != 1 or len(command) != len(plans):
            raise ValueError(f"ego_fut_cmd is {command}, which is not one of {len(plans)} plans")
        return _path(plans[chosen[0]]).cumsum(axis=0)

    if isinstance(results, Mapping) and isinstance(named := results.get("plan_results"), Mapping):
        paths = _each(list(named.values()), "plan_results", lambda pair: commanded(*pair))
        return _write(list(named), paths, path)
    paths = _each(_listed(results), "results", listed)
    return _write(_tokens(infos, len(paths)), paths, path)


def from_sparsedrive(results: Any, infos: Any, path: PathLike) -> str:
    """Give the results as they were saved: SparseDrive's own metric mirrors those in memory.

    The results name no sample, so `infos` must be those that the model ran on.
    """

    def final(result: Mapping[str, Any]) -> Any:
        return _path(result.get("img_bbox", result)["final_planning"])

    paths = _each(_listed(results), "results", final)
    return _write(_tokens(infos, len(paths)), paths, path)


def _listed(results: Any) -> Any:
    if isinstance(results, Mapping) and "bbox_results" not in results:
        raise InputError(
            f"results has the keys {list(results)[:5]}, and no bbox_results. Give the list that "
            "the framework's test script saves with --out."
        )
    return results["bbox_results"] if isinstance(results, Mapping) else results


def _tokens(infos: Any, count: int) -> list[str]:
    """In the order of time, into which the frameworks' data sets sort their infos."""
    listed = infos.get("infos") if isinstance(infos, Mapping) else infos
    timed = _each(listed, "infos", lambda info: (info["timestamp"], info["token"]))
    if len(timed) != count:
        raise InputError(
            f"There are {count} results for {len(timed)} infos, and they name no sample. Give the "
            "infos that the model ran on, such as dataset.data_infos."
        )
    return [token for _, token in sorted(timed, key=lambda each: each[0])]


def _each(entries: Any, name: str, read: Callable[[Any], Any]) -> list[Any]:
    if not (isinstance(entries, (list, tuple)) and entries):
        raise InputError(
            f"{name} must be what the framework's file holds, with one entry per sample. "
            "Load the file yourself."
        )
    values = []
    for index, entry in enumerate(entries):
        try:
            values.append(read(entry))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(
                f"{name}[{index}]: {problem}. Give the {name} of a model that plans, to the "
                "function for its own framework."
            ) from None
    return values


def _path(values: Any) -> Any:
    """(6, 2). As in the frameworks' metrics, later steps and further columns do not count."""
    steps = floats(values).squeeze()
    if steps.ndim != 2 or len(steps) < _STEPS or steps.shape[1] < 2:
        raise ValueError(f"the path has the shape {floats(values).shape}, and not (6, 2)")
    return steps[:_STEPS, :2]


def _write(tokens: list[str], paths: list[Any], path: PathLike) -> str:
    if not os.fspath(path).lower().endswith(".json"):
        raise InputError(f"The paths are written as JSON, so {path} must end in .json.")
    by_token: dict[str, Any] = {}
    for index, (token, steps) in enumerate(zip(tokens, paths)):
        if token in by_token:
            raise InputError(f"results[{index}] repeats the sample {token}. Drop the repeat.")
        by_token[token] = steps.tolist()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(by_token), encoding="utf-8")
    return os.fspath(path)
