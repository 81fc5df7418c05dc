"""The second half of scripts/test: every check, with one Docker engine running throughout."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from toolbelt.errors import SetupError
from toolbelt.sandbox import engine, images

STATIC_CHECKS = ("ruff check", "ruff format --check", "lint-imports", "mypy")


def passes(check: str) -> bool:
    started = time.monotonic()
    result = subprocess.run(check.split(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    verdict = f"failed\n{result.stdout}" if result.returncode else "passed"
    print(f"{check} ({time.monotonic() - started:.0f} s): {verdict}", flush=True)
    return result.returncode == 0


def build(name: str) -> None:
    started = time.monotonic()
    tag = images.ensure_image(engine.connect(), name)
    print(f"{tag} ({time.monotonic() - started:.0f} s): ready", flush=True)


def main(pytest_arguments: list[str]) -> str | None:
    checks = () if pytest_arguments else STATIC_CHECKS
    with engine.ensure_running() as address:
        os.environ["DOCKER_HOST"] = address
        print("Building any missing sandbox images.", flush=True)
        with ThreadPoolExecutor() as pool:
            builds = pool.map(build, images.IMAGES)
            failed = [check for check in checks if not passes(check)]
            list(builds)
        if subprocess.run([sys.executable, "-m", "pytest", "--durations=10", *pytest_arguments]).returncode:
            failed.append("pytest")
    return f"Failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except SetupError as error:
        sys.exit(f"toolbelt: {error.message}")
