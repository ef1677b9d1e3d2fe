"""Jobs on Google Cloud Dataflow."""

import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from highbeam.runners.options import Options, require, submit, value_of
from highbeam.runners.packing import pack_highbeam
from highbeam.schemas.errors import InputError
from highbeam.storage import buckets, files, stores

_GCS_FOLDER = re.compile(r"gs://[a-z0-9][-_a-z0-9.]+[a-z0-9]/.+")


def check_options(options: Options) -> Options:
    require(options, ["project", "region", "temp_location"], "Dataflow")
    for name in ("temp_location", "staging_location"):
        # Beam would replace a location that it dislikes, with a bucket of its own making.
        if (path := value_of(options, name)) and not _GCS_FOLDER.fullmatch(path):
            raise InputError(
                f"--{name} is {path}, and must be a folder like gs://BUCKET/FOLDER, "
                "with a valid bucket name."
            )
    stores.require_extra("gcp", "google.cloud.storage", "Dataflow")
    # Beam takes any text for true, "false" included.
    if str(value_of(options, "dry_run")).lower() in ("false", "0", ""):
        return {name: values for name, values in options.items() if name != "dry_run"}
    return options


def require_buckets(paths: Iterable[str]) -> None:
    for path in paths:
        if not path.startswith("gs://"):
            place = "outside Cloud Storage" if files.is_remote(path) else "on this machine"
            raise InputError(
                f"{path} is {place}, where Dataflow's workers cannot reach it. Give a gs:// path."
            )


def run_on_dataflow(build: Callable[[Any], None], options: Options, *, wait: bool) -> None:
    if "dry_run" not in options:
        if "no_auth" not in options:
            from highbeam.storage.gcs import default_credentials

            default_credentials("Dataflow")  # Beam would look for half a minute, and go on without.
        buckets.exists(files.join(str(value_of(options, "temp_location")), "highbeam"))
    with TemporaryDirectory(prefix="highbeam-") as folder:
        if not options.keys() & {"setup_file", "sdk_container_image"}:
            package = str(pack_highbeam(Path(folder)))
            options = options | {"extra_packages": [package, *options.get("extra_packages", ())]}
        result = submit(build, "DataflowRunner", options)
    if wait:
        print(f"Dataflow job {result.job_id()}", file=sys.stderr)
        try:
            result.wait_until_finish()
        except KeyboardInterrupt:
            result.cancel()
            raise
