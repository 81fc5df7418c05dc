"""Which engine a client reaches, and whether it still answers."""

import asyncio
import hashlib

import docker
from docker.errors import DockerException


async def identity(client: docker.DockerClient) -> str:
    """Docker's own id is shared by cloned machines and, before version 23, by the engines of one host."""
    info = await asyncio.to_thread(client.api.info)
    return hashlib.sha256(f"{info['ID']} {info['Name']} {info['DockerRootDir']}".encode()).hexdigest()[:12]


async def answers(client: docker.DockerClient) -> bool:
    try:
        return bool(await asyncio.to_thread(client.api.ping))
    except (DockerException, OSError):
        return False
