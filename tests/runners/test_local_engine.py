"""A local run opens no port, works from any kind of program, and leaves that as it found it."""

import asyncio
import json
import math
import multiprocessing
import operator
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import nbclient
import nbformat
import psutil
import pytest

import highbeam
from highbeam import processes
from highbeam.plugin import check_contract
from highbeam.protocols.boxes import Boxes
from highbeam.protocols.catalogue import find_benchmark
from highbeam.runners.local import most_workers
from tests.faults.launcher import wait_until
from tests.nights import Site
from tests.small_inputs import INPUTS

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
    if event == "os.rename":  # A file was written. gRPC's sockets raise no event of their own.
        tree = [psutil.Process(), *psutil.Process().children(recursive=True)]
        looks.append((len(tree), sum(len(each.net_connections("all")) for each in tree)))

looks, before = [], state()
sys.addaudithook(look)
run = highbeam.evaluate("nuscenes", **json.loads(sys.argv[1]))
changed = [repr(now) for now, then in zip(state(), before) if now != then]
print(json.dumps([run.metrics, looks, changed, "great_expectations" in sys.modules]))
"""


def arguments(synthetic, output, model="candidate"):
    inputs = {"truth": synthetic.truth, "predictions": getattr(synthetic, model)}
    return inputs | {"split": "demo", "output": str(output), "shards": 3}


@pytest.mark.slow
def test_a_script_without_a_guard_behind_a_proxy_has_workers_and_no_socket(synthetic, tmp_path):
    (script := tmp_path / "script.py").write_text(WATCHED_RUN)
    given = arguments(synthetic, tmp_path / "run") | {"beam_flags": ["--direct_num_workers=2"]}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        ended = subprocess.run(
            [sys.executable, "-W", "ignore::UserWarning", script, json.dumps(given)],
            env=os.environ | {"https_proxy": proxy, "http_proxy": proxy, "no_proxy": ""},
            capture_output=True,
            text=True,
        )

    assert [line for line in ended.stderr.splitlines() if not line.startswith("[")] == []
    metrics, looks, changed, imported_the_library = json.loads(ended.stdout)
    assert metrics == highbeam.evaluate("nuscenes", **arguments(synthetic, tmp_path / "b")).metrics
    assert max(processes for processes, _ in looks) >= 4
    assert {sockets for _, sockets in looks} == {0}
    assert (changed, imported_the_library) == ([], False)


@pytest.mark.slow
def test_the_command_ends_without_a_word_from_its_workers(synthetic, tmp_path):
    flags = [f"--{name}={value}" for name, value in arguments(synthetic, tmp_path).items()]
    command = [sys.executable, "-m", "highbeam", "evaluate", "nuscenes", *flags]
    ended = subprocess.run(
        [*command, "--", "--direct_num_workers=2"], capture_output=True, text=True
    )
    assert (ended.returncode, "Warning" in ended.stderr, "Traceback" in ended.stderr) == (0, 0, 0)


@pytest.mark.slow
def test_a_process_that_may_have_no_children_does_the_work_itself(synthetic, tmp_path):
    given = arguments(synthetic, tmp_path) | {"beam_flags": ["--direct_num_workers=2"]}
    with multiprocessing.get_context("spawn").Pool(1) as daemons:
        run = daemons.apply(highbeam.evaluate, ["nuscenes"], given)
    assert run.manifest.shards == 3


@pytest.mark.parametrize(
    ("cores", "gigabytes", "size"), [(2, 24, 2), (64, 256, 64), (64, 4, 4), (8, 0, 1)]
)
def test_the_pool_follows_the_cores_and_the_memory(cores, gigabytes, size):
    assert most_workers(cores, gigabytes << 30) == size


@pytest.mark.parametrize(("worth_s", "here"), [(math.inf, 3), (0, 1)])
def test_a_pool_on_call_takes_over_once_the_tasks_prove_slow(monkeypatch, worth_s, here):
    monkeypatch.setattr(processes, "_WORTH_A_START_S", worth_s)
    processes.start_if_slow("later", lambda: processes.start("later", 1, []))
    try:
        done_by = list(processes.in_order("later", operator.call, [os.getpid] * 3))
    finally:
        processes.stop("later")
    assert (len(done_by), done_by.count(os.getpid())) == (3, here)


@pytest.fixture
def pool():
    processes.start("test", 1, [])
    yield "test"
    processes.stop("test")


def test_a_worker_that_died_while_idle_is_replaced_by_the_next_run(pool):
    worker = psutil.Process(processes.call(pool, os.getpid))
    worker.kill()
    wait_until(lambda: processes._pools[pool]._flags.broken)  # As loky will long have noticed.
    processes.start(pool, 1, [])
    assert processes.call(pool, os.getppid) == os.getpid()
    with pytest.raises(highbeam.RunError, match="A worker process died"):
        processes.call(pool, os._exit, 1)


def in_a_child(name):
    assert not processes.exists(name)
    processes.start(name, 1, [])
    assert processes.call(name, os.getppid) == os.getpid()


def test_a_child_gets_workers_of_its_own_and_ends_without_waiting_for_them(pool):
    child = multiprocessing.get_context("fork").Process(target=in_a_child, args=[pool])
    child.start()
    child.join(timeout=120)
    assert child.exitcode == 0


def test_no_worker_imports_a_file_of_the_working_directory(tmp_path):
    for name in ("queue", "signal", "random", "loky"):
        (tmp_path / f"{name}.py").write_text("open('imported', 'w')")
    code = "from highbeam import processes as p; p.start('a', 1, []); print(p.call('a', abs, -1))"
    script = tmp_path / "elsewhere" / "script.py"
    script.parent.mkdir()
    script.write_text(code)
    ended = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (ended.stdout, ended.stderr, (tmp_path / "imported").exists()) == ("1\n", "", False)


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
            beam_flags=["--direct_num_workers=2"],
        )
        print(round(run.metrics["nds"], 6), "traffic_cone" in run.manifest.summary)
    """
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])

    nbclient.NotebookClient(notebook, timeout=300).execute()

    bar, *streams = notebook.cells[0].outputs
    warned, printed = sorted(streams, key=lambda each: each.name)
    assert "HighbeamWarning: 3 of 10 classes have no label" in warned.text
    assert bar.data["text/html"] == '<progress value="1.000"></progress> done'
    assert (printed.name, printed.text) == ("stdout", "0.416932 True\n")


@pytest.mark.slow
def test_a_worker_that_dies_costs_a_night_only_that_model(command, tmp_path):
    class Fragile(Boxes):
        name = "fragile"

        def read_boxes(self, job, shard):
            return os._exit(1) if "/camera/" in job.predictions else super().read_boxes(job, shard)

    find_benchmark(Fragile)
    (tmp_path / "two.yaml").write_text("direct_num_workers: 2")
    site = Site(tmp_path, ("camera", "lidar"), benchmark="fragile", runner_config="two.yaml")
    site.deliver(1, 100, "camera")
    site.deliver(1, 100, "lidar")

    ended = command(*site.arguments(1))

    assert (ended.status, "A worker process died" in ended.stdout + ended.stderr) == (1, True)
    assert [site.history(model)[1][0] for model in ("camera", "lidar")] == ["crashed", "baseline"]


@pytest.mark.slow
@pytest.mark.parametrize("name", INPUTS)
def test_beam_and_its_workers_give_what_the_plain_loop_gives(name, data, tmp_path):
    inputs = {"truth": None} | INPUTS[name](tmp_path, data)
    flags = ["--direct_num_workers=2", "--direct_runner_bundle_repeat=1"]
    run = highbeam.evaluate(name, **inputs, output=tmp_path / "run", shards=3, beam_flags=flags)
    assert run.metrics == check_contract(find_benchmark(name), **inputs)
