"""Amazon S3, and servers that are compatible with it. Needs the `aws` extra."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import boto3
from botocore import exceptions as errors
from botocore.config import Config

from highbeam.schemas.errors import InputError
from highbeam.storage.stores import PROBE_SECONDS, File, as_folder, no_answer, refusal, split

_PATIENT = Config(retries={"mode": "standard", "total_max_attempts": 10}, max_pool_connections=32)
_IMPATIENT = Config(
    retries={"total_max_attempts": 3}, connect_timeout=PROBE_SECONDS, read_timeout=PROBE_SECONDS
)
_BROKEN_DOWNLOAD = (
    errors.ResponseStreamingError,
    errors.ReadTimeoutError,
    errors.IncompleteReadError,
)


class S3Store:
    def __init__(self, path: str, options: Any) -> None:
        self._bucket, _ = split(path)
        arguments = _client_arguments(options.get_all_options())
        try:
            session = boto3.Session()
            self._client = session.client("s3", config=_PATIENT, **arguments)
            probe = session.client("s3", config=_IMPATIENT, **arguments)
            probe.list_objects_v2(Bucket=self._bucket, Prefix=as_folder(path), MaxKeys=1)
        except (errors.NoCredentialsError, errors.PartialCredentialsError):
            raise InputError(
                f"{path} needs AWS credentials, and none were found. "
                "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            ) from None
        except errors.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            raise refusal(path, status, error.response["Error"].get("Code", status)) from None
        except (errors.ConnectionError, errors.HTTPClientError) as error:
            raise no_answer(path, self._client.meta.endpoint_url, error) from None
        except (errors.BotoCoreError, ValueError) as error:
            raise InputError(f"{path}: {' '.join(str(error).split())}") from None

    def stat(self, path: str) -> File:
        head = self._client.head_object(**_object(path))
        modified, encoded = head["LastModified"].timestamp(), head.get("ContentEncoding") == "gzip"
        return File(path, head["ContentLength"], modified, head["ETag"], encoded)

    def list(self, prefix: str) -> Iterator[File]:
        pages = self._client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=self._bucket, Prefix=split(prefix)[1]):
            for each in page.get("Contents", ()):
                path = f"s3://{self._bucket}/{each['Key']}"
                yield File(path, each["Size"], each["LastModified"].timestamp(), each["ETag"])

    def read(self, file: File, start: int, stop: int) -> bytes:
        def download() -> bytes:
            answer = self._client.get_object(
                **_object(file.path), Range=f"bytes={start}-{stop - 1}", IfMatch=file.version
            )
            return bytes(answer["Body"].read())

        for _ in range(4):  # The client repeats a request, but not the reading of its answer.
            with suppress(*_BROKEN_DOWNLOAD):
                return download()
        return download()

    def upload(self, content: BinaryIO, path: str) -> None:
        self._client.upload_fileobj(content, **_object(path))

    def copy(self, source: str, target: str) -> None:
        self._client.copy_object(CopySource=_object(source), **_object(target))

    def delete(self, path: str) -> None:
        self._client.delete_object(**_object(path))


def _object(path: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), split(path), strict=True))


def _client_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Only what the flags give: a client that is told its endpoint stays in that one region."""

    def given(name: str) -> Any:
        return options.get(f"s3_{name}") or options.get(f"aws_{name}")

    keys = "access_key_id", "secret_access_key", "session_token"
    # A token belongs to its keys, so the three come from one group of flags.
    group = "s3" if any(options.get(f"s3_{name}") for name in keys) else "aws"
    return {
        **{f"aws_{name}": options.get(f"{group}_{name}") for name in keys},
        **{name: given(name) for name in ("region_name", "endpoint_url", "verify", "api_version")},
        "use_ssl": not given("disable_ssl"),
    }
