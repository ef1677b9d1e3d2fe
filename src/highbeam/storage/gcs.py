"""Google Cloud Storage. Needs the `gcp` extra."""

from collections.abc import Iterable
from typing import Any, BinaryIO

import google.auth
from apache_beam.options.pipeline_options import GoogleCloudOptions
from google.api_core.exceptions import GoogleAPICallError
from google.auth import impersonated_credentials
from google.auth.exceptions import DefaultCredentialsError, RefreshError, TransportError
from google.cloud.storage import Client
from google.cloud.storage.retry import DEFAULT_RETRY

from highbeam.schemas.errors import InputError
from highbeam.storage.stores import PROBE_SECONDS, File, as_folder, no_answer, refusal, split


class GcsStore:
    def __init__(self, path: str, options: Any) -> None:
        name, folder = split(path)[0], as_folder(path)
        client = _client(path, options.view_as(GoogleCloudOptions))
        self._bucket = client.bucket(name)
        try:
            list(self._bucket.list_blobs(1, prefix=folder, timeout=3 * PROBE_SECONDS, retry=None))
        except GoogleAPICallError as error:
            if error.code != 429 and error.code < 500:  # What is busy now may answer later.
                raise refusal(path, error.code, type(error).__name__) from None
        except RefreshError:
            raise refusal(path, 401, "they have expired or were revoked") from None
        except (OSError, TransportError) as error:
            raise no_answer(path, client.api_endpoint, error) from None

    def stat(self, path: str) -> File:
        (blob := self._blob(path)).reload()
        return _describe(blob)

    def list(self, prefix: str) -> Iterable[File]:
        return map(_describe, self._bucket.list_blobs(prefix=split(prefix)[1]))

    def read(self, file: File, start: int, stop: int) -> bytes:
        content = self._blob(file.path).download_as_bytes(
            start=start,
            end=stop - 1,
            raw_download=True,
            if_generation_match=int(file.version),
            checksum=None,  # The service has none for a range.
        )
        return bytes(content)

    def upload(self, content: BinaryIO, path: str) -> None:
        self._blob(path).upload_from_file(content, retry=DEFAULT_RETRY)

    def copy(self, source: str, target: str) -> None:
        self._bucket.copy_blob(
            self._blob(source), self._bucket, split(target)[1], retry=DEFAULT_RETRY
        )

    def delete(self, path: str) -> None:
        self._blob(path).delete(retry=DEFAULT_RETRY)

    def _blob(self, path: str) -> Any:
        return self._bucket.blob(split(path)[1])


def default_credentials(user: str, scopes: list[str] | None = None) -> Any:
    try:
        return google.auth.default(scopes)[0]
    except DefaultCredentialsError:
        raise InputError(
            f"{user} needs Google Cloud credentials, and none were found. Run `gcloud auth "
            "application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a key file."
        ) from None


def _client(path: str, options: Any) -> Any:
    """Beam's own client would use the credentials of the process's first run for every other."""
    if options.no_auth:
        return Client.create_anonymous_client()
    credentials = default_credentials(path, options.gcp_oauth_scopes)
    if options.impersonate_service_account:
        *delegates, account = options.impersonate_service_account.split(",")
        credentials = impersonated_credentials.Credentials(
            credentials, account, options.gcp_oauth_scopes, delegates
        )
    return Client(
        options.project,
        credentials,
        client_options={"universe_domain": credentials.universe_domain},
        extra_headers=options.gcs_custom_audit_entries or {},
    )


def _describe(blob: Any) -> File:
    path = f"gs://{blob.bucket.name}/{blob.name}"
    # `updated` also moves when only the metadata or the storage class changes.
    modified, encoded = blob.time_created.timestamp(), blob.content_encoding == "gzip"
    return File(path, blob.size, modified, str(blob.generation), encoded)
