"""What an API or worker process does first."""

import resource

from toolbelt import logs

OPEN_FILES = 10_240
"""Each waiting caller and each sandbox takes one, and the usual soft limit is 1,024. macOS allows no more."""


def prepare() -> None:
    logs.configure()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
