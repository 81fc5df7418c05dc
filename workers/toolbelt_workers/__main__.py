import argparse
import sys

import uvloop

from toolbelt import process
from toolbelt.errors import SetupError, Unavailable
from toolbelt.installation import Installation
from toolbelt.settings import Settings
from toolbelt.tools.definition import Place
from toolbelt_workers.worker import Worker

QUEUES = [Place.SANDBOX, Place.NETWORK, Place.CONVERT]


def queues(text: str) -> list[Place]:
    names = {name.strip().lower() for name in text.split(",")} - {""}
    if not names or not names <= set(QUEUES):
        raise argparse.ArgumentTypeError(f"name some of {', '.join(QUEUES)}, with commas between")
    return [place for place in QUEUES if place in names]


def main() -> None:
    parser = argparse.ArgumentParser(prog="toolbelt worker")
    parser.add_argument("--queues", type=queues, default=QUEUES)
    options = parser.parse_args()
    try:
        process.prepare()
        uvloop.run(Worker(Installation(Settings()), options.queues).run())
    except (SetupError, Unavailable) as error:
        sys.exit(f"toolbelt: {error.message}")


if __name__ == "__main__":
    main()
