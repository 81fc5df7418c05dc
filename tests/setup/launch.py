"""Runs `toolbelt up` as a user does."""

import os
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.stack import eventually, free_port
from toolbelt.installation import prepare
from toolbelt.sandbox import engine
from toolbelt.settings import Settings


@dataclass
class Up:
    process: subprocess.Popen
    folder: Path
    url: str

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def wait_for(self, text):
        eventually(lambda: text in self.output or self.process.poll() is not None, 120, text)
        assert text in self.output

    def children(self):
        return psutil.Process(self.process.pid).children()


def environment(folder, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TOOLBELT_")}
    return inherited | {"TOOLBELT_DATA_DIR": str(folder / "my data")} | variables


@contextmanager
def up(toolbelt, folder, **variables):
    port = free_port()
    with (folder / "output").open("w") as output:
        process = subprocess.Popen(
            [*toolbelt, "up", "--port", str(port)],
            cwd=folder,
            env=environment(folder, **variables),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        running = Up(process, folder, f"http://127.0.0.1:{port}")
        running.wait_for("Ctrl-C stops it")
        yield running
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(60)
        remove_volumes(folder / "my data")


def remove_volumes(data_dir):
    ours = {"label": f"toolbelt.installation={prepare(Settings(data_dir=data_dir)).id}"}
    for volume in engine.connect().volumes.list(filters=ours):
        volume.remove()
