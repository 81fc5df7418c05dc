"""Coverage-guided fuzzing, on one core: `python -m tests.fuzz TARGET [SECONDS] [libFuzzer's arguments]`.

It needs `uv pip install atheris`. A target is a module here with `check(data)` and `SEEDS`. An input that
breaks it is saved in the temporary folder; give that file as an argument to run it again.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

import atheris

TARGETS = {
    "frames": ["sandbox_images", "toolbelt.sandbox.channel", "toolbelt.sandbox.stream"],
    "commands": ["toolbelt.policy"],
    "urls": ["toolbelt.registry.url_template", "urllib.parse"],
    "headers": ["toolbelt.registry.headers", "toolbelt.registry.masking"],
}
"""Each with the modules whose coverage guides it."""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("target", choices=TARGETS)
parser.add_argument("seconds", type=int, nargs="?", default=120)
options, more = parser.parse_known_args()

with atheris.instrument_imports(include=TARGETS[options.target], enable_loader_override=False):
    target = importlib.import_module(f"tests.fuzz.{options.target}")

corpus = Path(tempfile.gettempdir(), f"toolbelt-fuzz-{options.target}")
corpus.mkdir(exist_ok=True)
for number, seed in enumerate(target.SEEDS):
    (corpus / f"seed-{number}").write_bytes(seed)
flags = [f"-max_total_time={options.seconds}", f"-artifact_prefix={corpus}-"]
flags += ["-timeout=20", "-max_len=200", "-len_control=0"]
inputs = [] if any(not argument.startswith("-") for argument in more) else [str(corpus)]
atheris.Setup([sys.argv[0], *flags, *more, *inputs], target.check)
atheris.Fuzz()
