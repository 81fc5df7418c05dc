"""Builds every image that compose.yaml needs without pulling any, and prints the lines to add to .env."""

import sys
from pathlib import Path

import docker
from docker.utils import exclude_paths

from toolbelt.sandbox import engine, images

ROOT = Path(__file__).resolve().parents[2]


def build_all(client: docker.DockerClient) -> dict[str, str]:
    def progress(line: str) -> None:
        print(line, file=sys.stderr)

    def build(tag: str, dockerfile: str, paths: set[str]) -> str:
        files = {
            path: (ROOT / path).read_bytes()
            for path in sorted({dockerfile, *paths})
            if (ROOT / path).is_file()
        }
        images.build_with_mirrors(client, tag, dockerfile, base, files, progress)
        return tag

    for name in images.IMAGES:
        images.ensure_image(client, name, progress)
    base = images.ensure_layer(client, "base", progress)
    sources = exclude_paths(str(ROOT), (ROOT / ".dockerignore").read_text().split())
    return {
        "SERVICE_IMAGE": build("toolbelt-service:local", "deploy/Dockerfile", sources),
        "POSTGRES_IMAGE": build(
            "toolbelt-postgres:17", "deploy/offline/postgres.Dockerfile", {"deploy/offline/start-postgres"}
        ),
        "REDIS_IMAGE": images.ensure_layer(client, "redis", progress),
    }


if __name__ == "__main__":
    for variable, tag in build_all(engine.connect()).items():
        print(f"{variable}={tag}")
