"""An S3 server and further Docker engines, on loopback and in folders of their own."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import docker
import httpx

from tests.stack import eventually, free_port
from toolbelt.sandbox import engine, images
from toolbelt.sandbox.engine_private import PrivateEngine


@contextmanager
def s3():
    """SeaweedFS. Meanwhile the `AWS_*` variables reach its bucket, `toolbelt`."""
    assert shutil.which("weed"), "These tests need SeaweedFS's `weed` on PATH. scripts/test installs it"
    with tempfile.TemporaryDirectory(prefix="toolbelt-s3-") as folder:
        identities = Path(folder, "identities.json")
        keys = {"accessKey": "tests", "secretKey": "secret-for-tests"}
        users = [{"name": "tests", "credentials": [keys], "actions": ["Admin"]}]
        identities.write_text(json.dumps({"identities": users}))
        ports = {
            f"{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        options = {
            **ports,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": folder,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 64,
            "master.electionTimeout": "100ms",
            "s3": "true",
            "s3.config": identities,
            "s3.port.iceberg": 0,
            "master.peers": "none",
            **{f"{part}.localSocket": f"{folder}/{part}.sock" for part in ("s3", "filer")},
        }
        command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
        with Path(folder, "log").open("wb") as log:
            server = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            endpoint = f"http://127.0.0.1:{ports['s3.port']}"
            eventually(lambda: _answers("GET", f"{endpoint}/healthz"), 60, "the S3 server answering")
            eventually(lambda: _answers("POST", f"http://127.0.0.1:{ports['filer.port']}/buckets/toolbelt/"))
            variables = {
                "AWS_ENDPOINT_URL": endpoint,
                "AWS_ACCESS_KEY_ID": keys["accessKey"],
                "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
                "AWS_REGION": "us-east-1",
            }
            with mock.patch.dict(os.environ, variables):
                yield
        finally:
            server.kill()
            server.wait()


@contextmanager
def another_engine():
    """A second host: an engine that has only a copy of the `python` image."""
    with tempfile.TemporaryDirectory(prefix="tb-", ignore_cleanup_errors=True) as folder:
        private = PrivateEngine(Path(folder, "data"), Path(folder, "run"))
        with private.running():
            source, target = engine.connect(), docker.DockerClient(private.address, timeout=600)
            target.images.load(source.api.get_image(images.ensure_image(source, "python")))
            source.close()
            target.close()
            yield private


def _answers(method, url):
    with suppress(httpx.TransportError):
        return httpx.request(method, url, trust_env=False).is_success
    return False
