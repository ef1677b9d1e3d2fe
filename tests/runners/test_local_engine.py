"""A local run is one process, which opens no port and is left as it was found."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import nbclient
import nbformat
import pytest

import highbeam

pytestmark = pytest.mark.beam

WATCHED_RUN = """
import json, logging, os, signal, sys, threading
import polars, psutil, highbeam

def state():
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    log = list(logging.root.handlers), logging.root.level
    hooks = sys.excepthook, threading.excepthook, sys.getswitchinterval()
    return handlers, log, hooks, dict(os.environ), sys.stdin, sys.stdout, sys.stderr, os.getcwd()

def look(event, arguments):
    if event in ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.system"):
        started.append(repr(arguments[:2]))
    elif event == "os.rename":  # A file was written. gRPC's sockets raise no event of their own.
        me = psutil.Process()
        looks.append(len(me.children()) + len(me.net_connections("all")))

started, looks, before = [], [], state()
sys.addaudithook(look)
run = highbeam.evaluate("nuscenes", **json.loads(sys.argv[1]))
print(json.dumps([run.manifest.shards, started, looks, state() == before]))
"""


def arguments(synthetic, output, model="candidate"):
    inputs = {"truth": synthetic.truth, "predictions": getattr(synthetic, model)}
    return inputs | {"split": "demo", "output": str(output), "shards": 3}


@pytest.mark.slow
def test_a_run_behind_a_proxy_opens_no_socket_starts_no_process_and_changes_nothing(
    synthetic, tmp_path
):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        ended = subprocess.run(
            [sys.executable, "-c", WATCHED_RUN, json.dumps(arguments(synthetic, tmp_path))],
            env=os.environ | {"https_proxy": proxy, "http_proxy": proxy, "no_proxy": ""},
            capture_output=True,
            text=True,
        )

    assert [line for line in ended.stderr.splitlines() if not line.startswith("[")] == []
    shards, started, looks, unchanged = json.loads(ended.stdout)
    assert (shards, started, set(looks), unchanged) == (3, [], {0}, True)


def test_two_threads_and_an_event_loop_run_at_once(synthetic, tmp_path):
    def score(name, model):
        return highbeam.evaluate("nuscenes", **arguments(synthetic, tmp_path / name, model)).metrics

    async def in_a_loop():
        return score("loop", "candidate")

    with ThreadPoolExecutor() as pool:
        baseline, candidate = (pool.submit(score, name, name) for name in ("baseline", "candidate"))
        assert asyncio.run(in_a_loop()) == candidate.result() != baseline.result()


@pytest.mark.slow
def test_a_notebook_scores_fast_bev_and_shows_a_bar(data, tmp_path):
    source = f"""
        import highbeam
        run = highbeam.evaluate(
            "nuscenes",
            truth={str(data / "nuscenes/mini_val")!r},
            split="mini_val",
            predictions={str(data / "nuscenes/fastbev/results_nusc.json")!r},
            output={str(tmp_path / "run")!r},
        )
        print(round(run.metrics["nds"], 6), "traffic_cone" in run.manifest.summary)
    """
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])

    nbclient.NotebookClient(notebook, timeout=300).execute()

    bar, printed = notebook.cells[0].outputs
    assert bar.data["text/html"] == '<progress value="1.000"></progress> done'
    assert (printed.name, printed.text) == ("stdout", "0.416932 True\n")
