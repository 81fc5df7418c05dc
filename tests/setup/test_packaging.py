import subprocess
import sys
from pathlib import Path

import httpx

from tests.setup.launch import up

ROOT = Path(__file__).parents[2]


def test_the_wheel_runs_a_call_outside_the_checkout_with_only_its_own_dependencies(docker_host, tmp_path):
    def uv(*arguments):
        subprocess.run(
            [sys.executable, "-m", "uv", "--quiet", "--system-certs", *arguments], cwd=tmp_path, check=True
        )

    uv("build", ROOT, "--out-dir", "dist")
    (wheel,) = tmp_path.glob("dist/*.whl")
    uv("venv", "--python", sys.executable, "venv")
    uv("pip", "install", "--python", "venv", "--constraints", ROOT / "requirements.lock", wheel)

    with up([tmp_path / "venv/bin/toolbelt"], tmp_path, PYTHONPATH="") as running:
        assert "print(6 * 7) -> 42" in running.output
        assert "Building the python image" not in running.output, (
            "the wheel's image sources differ from the checkout's"
        )
        assert httpx.get(f"{running.url}/console", follow_redirects=True).status_code == 200
