"""SeaweedFS, an S3-compatible server, on loopback."""

import json
import secrets
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.cluster.servers import LOOPBACK, WORK, Servers, free_ports, installed, listens

WEED = WORK / "seaweedfs" / "bin" / "weed"
BUCKET = "evaluations"


@dataclass(frozen=True)
class S3:
    servers: Servers
    endpoint: str
    key: str
    secret: str

    @property
    def flags(self):
        return [
            f"--s3_endpoint_url={self.endpoint}",
            f"--s3_access_key_id={self.key}",
            f"--s3_secret_access_key={self.secret}",
        ]

    def client(self):
        import boto3

        return boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id=self.key,
            aws_secret_access_key=self.secret,
        )

    def upload(self, source, key):
        """Copies a local file or folder, and gives its s3:// path."""
        client, source = self.client(), Path(source)
        for file in [source, *source.rglob("*")]:
            if file.is_file():
                name = Path(key, file.relative_to(source)).as_posix()
                client.put_object(Bucket=BUCKET, Key=name, Body=file.read_bytes())
        return f"s3://{BUCKET}/{key}"

    def objects(self, prefix):
        client = self.client()
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        return {
            key.removeprefix(prefix): client.get_object(Bucket=BUCKET, Key=key)["Body"].read()
            for key in (each["Key"] for page in pages for each in page.get("Contents", ()))
        }


@contextmanager
def s3_server(folder):
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    with Servers(folder) as servers:
        s3 = S3(
            servers, f"http://{LOOPBACK}:{ports['s3.port']}", *(secrets.token_hex(12) for _ in "ks")
        )
        credentials = [{"accessKey": s3.key, "secretKey": s3.secret}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
        (servers.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            installed(WEED, "seaweedfs"),
            "server",
            "-dir=.",
            f"-ip={LOOPBACK}",
            f"-ip.bind={LOOPBACK}",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=32",
            "-volume.minFreeSpace=100MiB",
            "-s3",
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        servers.start("seaweedfs", command)
        servers.wait_for(lambda: listens(ports["s3.port"]))
        s3.client().create_bucket(Bucket=BUCKET)
        yield s3
