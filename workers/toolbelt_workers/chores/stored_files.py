"""Removes expired uploads and artifacts, and what a killed process left of a blob."""

from toolbelt.blobs import blobs
from toolbelt.files.service import stored_files
from toolbelt.installation import Installation

EVERY_SECONDS = 600


async def run(installation: Installation) -> None:
    await installation.part(stored_files).remove_expired()
    await installation.part(blobs).remove_abandoned()
