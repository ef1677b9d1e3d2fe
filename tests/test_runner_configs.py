"""The shipped templates and images agree with what the code accepts and needs."""

import json
import re
import subprocess
from importlib import resources

import pytest
import yaml

from highbeam import InputError
from highbeam.runner_configs.flex_template import command_line
from highbeam.runners.dataflow import require_buckets

CONFIGS = resources.files("highbeam.runner_configs")


def admits(parameter, value):
    described = json.loads((CONFIGS / "flex_template.json").read_text())["parameters"]
    (own,) = (each for each in described if each["name"] == parameter)
    return all(re.fullmatch(pattern, value) for pattern in own.get("regexes", ()))


@pytest.mark.parametrize("name", ["nuscenes-tracking", "Acme.lanes_v2", "Fahrspur ä+"])
def test_the_template_admits_any_name_that_an_entry_point_may_have(name):
    assert admits("benchmark", name)
    assert command_line([f"--benchmark={name}"])[:2] == ["evaluate", name]


@pytest.mark.parametrize("path", ["gs://runs/a b/é", "s3://runs/a", "hdfs://runs/a", "/runs/a"])
@pytest.mark.parametrize("parameter", ["truth", "predictions", "output", "config"])
def test_the_template_admits_the_paths_that_dataflow_s_runner_does(parameter, path):
    if admits(parameter, path):
        require_buckets([path])
    else:
        with pytest.raises(InputError):
            require_buckets([path])


def test_the_cron_job_limits_every_resource_that_it_requests():
    job = yaml.safe_load((CONFIGS / "schedules" / "kubernetes-cronjob.yaml").read_text())
    (container,) = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["limits"] == container["resources"]["requests"]


def test_the_image_holds_only_beam_s_workers_to_one_thread(pytestconfig):
    image = (pytestconfig.rootpath / "runner_configs" / "Dockerfile").read_text()
    assert not re.search(r"(?m)^ENV .*THREADS", image)
    *wrapper, boot = json.loads(re.search(r"(?m)^ENTRYPOINT (.*)", image)[1])
    assert boot == "/opt/apache/beam/boot"
    assert subprocess.check_output([*wrapper, "printenv", "POLARS_MAX_THREADS"]) == b"1\n"
