"""Beam's file systems behind one small interface, and the first contact with a bucket.

Beam's clients retry a dead endpoint for many minutes, and take a missing bucket for an empty one.
So each bucket is first asked one quick question, whose failure names the cause.
"""

import copy
import glob
import shutil
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from highbeam.schemas.errors import InputError, RunError

Entry = tuple[str, int, float]
"""A file's path, size and time of modification."""

_PROBE_SECONDS = 5
_READ_AHEAD_BYTES = 1 << 20


class Store:
    """Any of Beam's file systems."""

    def __init__(self, system: Any) -> None:
        self._system = system

    @property
    def _io(self) -> Any:
        return self._system

    def exists(self, path: str) -> bool:
        return bool(self._io.exists(path))

    def stat(self, path: str) -> Entry:
        return path, self._io.size(path), self._io.last_updated(path)

    def list(self, prefix: str) -> Iterable[Entry]:
        found = self._io.match([f"{glob.escape(prefix)}**"])[0].metadata_list
        return ((each.path, each.size_in_bytes, each.last_updated_in_seconds) for each in found)

    def open(self, path: str) -> Any:
        return self._io.open(path, compression_type="uncompressed")

    def upload(self, content: BinaryIO, path: str) -> None:
        with self._io.create(path, compression_type="uncompressed") as stream:
            shutil.copyfileobj(content, stream)

    def copy(self, source: str, target: str) -> None:
        with self.open(source) as content:
            self.upload(content, target)

    def delete(self, path: str) -> None:
        if self.exists(path):
            self._io.delete([path])


class _ObjectStore(Store):
    """The layer below Beam's S3 and GCS file systems.

    Those connect anew for every call, and read the brackets in a name to delete as a pattern.
    """

    def list(self, prefix: str) -> Iterable[Entry]:
        found = self._io.list_files(prefix, with_metadata=True)
        return ((path, size, modified) for path, (size, modified) in found)

    def open(self, path: str) -> Any:
        return self._io.open(path, "rb", read_buffer_size=_READ_AHEAD_BYTES)

    def upload(self, content: BinaryIO, path: str) -> None:
        with self._io.open(path, "wb") as stream:
            shutil.copyfileobj(content, stream)

    def copy(self, source: str, target: str) -> None:
        self._io.copy(source, target)

    def delete(self, path: str) -> None:
        self._io.delete(path)


class _S3Store(_ObjectStore):
    @property
    def _io(self) -> Any:
        # Beam's client remembers its last download, so threads share only the connection in it.
        return type(self._system)(client=copy.copy(self._system.client))

    def upload(self, content: BinaryIO, path: str) -> None:
        # Beam's own uploader cannot write an empty file.
        self._system.client.client.upload_fileobj(content, *split(path))


def split(path: str) -> tuple[str, str]:
    """The bucket and the key."""
    bucket, _, key = path.partition("://")[2].partition("/")
    return bucket, key


def connect(path: str, flags: Sequence[str]) -> Store:
    """The store of the bucket that `path` is in, once it has answered. `flags` are Beam's."""
    scheme, (bucket, _) = path.partition("://")[0], split(path)
    if ":" in bucket.rpartition("@")[0]:
        raise InputError(f"A {scheme}:// path holds credentials. Put them in the environment.")
    from apache_beam.io.filesystems import FileSystem
    from apache_beam.options.pipeline_options import PipelineOptions

    options = PipelineOptions(list(flags))
    if scheme == "s3":
        return _connect_s3(path, options)
    if scheme == "gs":
        return _connect_gcs(path, options)
    for system in FileSystem.get_all_subclasses():
        if system.scheme() == scheme:
            return Store(system(options))
    raise InputError(
        f"{path}: Beam has no file system for {scheme}://. Use s3://, gs:// or a path."
    )


def require_extra(extra: str, module: str, user: str) -> None:
    try:
        import_module(module)
    except ImportError:
        raise InputError(
            f"{user} needs highbeam's {extra} extra, which is not installed. "
            f"Install it with: pip install 'apache-beam[{extra}]'"
        ) from None


def require_google_credentials(user: str) -> None:
    """Beam would look for half a minute, and then go on anonymously."""
    import google.auth

    try:
        google.auth.default()
    except google.auth.exceptions.DefaultCredentialsError:
        raise InputError(
            f"{user} needs Google Cloud credentials, and none were found. Run `gcloud auth "
            "application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a key file."
        ) from None


def _connect_s3(path: str, options: Any) -> Store:
    require_extra("aws", "boto3", path)
    import botocore.exceptions as errors
    import botocore.session
    from apache_beam.io.aws.s3io import S3IO
    from apache_beam.options.pipeline_options import S3Options
    from botocore.config import Config

    bucket, key = split(path)
    try:
        system = S3IO(options=options)
        client = system.client.client
        if not (credentials := client._get_credentials()):
            raise errors.NoCredentialsError
        impatient = botocore.session.get_session().create_client(
            "s3",
            client.meta.region_name,
            endpoint_url=client.meta.endpoint_url,
            verify=options.view_as(S3Options).s3_verify,
            aws_access_key_id=credentials.access_key,
            aws_secret_access_key=credentials.secret_key,
            aws_session_token=credentials.token,
            config=Config(
                connect_timeout=_PROBE_SECONDS,
                read_timeout=_PROBE_SECONDS,
                retries={"total_max_attempts": 3},
            ),
        )
        impatient.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1)
    except (errors.NoCredentialsError, errors.PartialCredentialsError):
        raise InputError(
            f"{path} needs AWS credentials, and none were found. "
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        ) from None
    except errors.ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        raise _refusal(path, status, error.response["Error"].get("Code", status)) from None
    except (errors.ConnectionError, errors.HTTPClientError) as error:
        raise _no_answer(path, client.meta.endpoint_url, error) from None
    except (errors.BotoCoreError, ValueError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    return _S3Store(system)


def _connect_gcs(path: str, options: Any) -> Store:
    require_extra("gcp", "google.cloud.storage", path)
    from apache_beam.io.gcp import gcsio
    from apache_beam.options.pipeline_options import GoogleCloudOptions
    from google.api_core.exceptions import GoogleAPICallError
    from google.auth.exceptions import RefreshError, TransportError

    if authenticated := not options.view_as(GoogleCloudOptions).no_auth:
        require_google_credentials(path)
    client = gcsio.create_storage_client(options, use_credentials=authenticated)
    bucket, key = split(path)
    try:
        list(client.list_blobs(bucket, 1, prefix=key, timeout=3 * _PROBE_SECONDS, retry=None))
    except GoogleAPICallError as error:
        # What is busy now may answer later, and Beam retries it.
        if error.code != 429 and error.code < 500:
            raise _refusal(path, error.code, type(error).__name__) from None
    except RefreshError:
        raise _refusal(path, 401, "they have expired or were revoked") from None
    except (OSError, TransportError) as error:
        raise _no_answer(path, client.api_endpoint, error) from None
    return _ObjectStore(gcsio.GcsIO(client, options))


def _refusal(path: str, status: int, reason: object) -> Exception:
    bucket, _ = split(path)
    if status == 404:
        return InputError(f"{path}: the bucket {bucket!r} does not exist.")
    if status in (400, 401, 403):
        return InputError(
            f"{path}: the credentials were refused ({reason}). "
            f"Check them, and that they may list the bucket {bucket!r}."
        )
    return RunError(f"{path}: the storage answered with an error ({reason}).")


def _no_answer(path: str, endpoint: str, error: Exception) -> RunError:
    host = urlsplit(endpoint).netloc.rpartition("@")[2]
    return RunError(f"{path}: cannot reach the storage at {host} ({type(error).__name__}).")
