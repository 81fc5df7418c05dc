import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.web.sites import Answer, Site

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def shell_blocks(name):
    return re.findall(r"```sh\n(.*?)```", (ROOT / name).read_text(), re.DOTALL)


PRINTED = {
    "README.md": "42\n",
    "docs/api.md": "event: stdout",
    "docs/cli.md": "# Hello",
    "docs/conversion.md": '"markdown": "# Notes',
    "docs/files.md": '"size": 7',
    "docs/policy.md": '"git push *"',
    "docs/registry.md": '"celsius": 4',
}


@pytest.mark.parametrize("name", PRINTED)
def test_a_pages_commands_run_as_written(service, trusted_user, tmp_path, name):
    script = "".join(block for block in shell_blocks(name) if "scripts/" not in block)
    environment = os.environ | {"TOOLBELT_URL": service.url, "TOOLBELT_API_KEY": trusted_user.key}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    (tmp_path / ".venv").symlink_to(sys.prefix)
    for sample in ("README.md", "data.parquet"):
        (tmp_path / sample).write_text("# Notes")
    with Site() as weather:
        weather.routes["/weather/Oslo"] = Answer({"main": {"temp": 4}})
        ran = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script.replace("https://api.example.com", weather.url)],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    assert ran.returncode == 0, ran.stdout[-500:] + ran.stderr
    assert PRINTED[name] in ran.stdout


def test_the_generated_pages_are_current():
    for path, page in runpy.run_path(str(ROOT / "scripts/reference.py"))["PAGES"].items():
        assert path.read_text() == page(), "Run python scripts/reference.py"


def test_every_link_between_pages_leads_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
