import argparse
import gc
import sys

import uvicorn

from toolbelt import process
from toolbelt.errors import SetupError
from toolbelt.installation import Installation
from toolbelt.local.claims import local_url
from toolbelt.settings import Settings
from toolbelt_api.app import create_app
from toolbelt_api.heads import BoundedHeads

DRAIN_SECONDS = 40
KEEP_ALIVE_SECONDS = 75


def main() -> None:
    parser = argparse.ArgumentParser(prog="toolbelt api")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8013)
    options = parser.parse_args()
    try:
        process.prepare()
        app = create_app(Installation(Settings(), local_url(options.host, options.port)))
    except SetupError as error:
        sys.exit(f"toolbelt: {error.message}")
    gc.freeze()
    uvicorn.run(
        app,
        host=options.host,
        port=options.port,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        http=BoundedHeads,
        ws="none",
        backlog=4096,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )


if __name__ == "__main__":
    main()
