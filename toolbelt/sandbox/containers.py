"""The lifecycle of containers and volumes, which is all that Docker is asked to do."""

import asyncio
import contextlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.types import LogConfig, Ulimit

from toolbelt.errors import ToolError
from toolbelt.sandbox.attach import attach
from toolbelt.sandbox.images import ensure_image
from toolbelt.sandbox.sandbox import Sandbox
from toolbelt.sandbox.settings import SandboxSettings
from toolbelt.sandbox.stream import SandboxLost
from toolbelt.tasks import Tasks

INSTALLATION_LABEL = "toolbelt.installation"
WORKER_LABEL = "toolbelt.worker"
START_SECONDS = 120


def runner_command(package: str = "runner", *flags: str) -> list[str]:
    """Serves the operations of a package under /opt/toolbelt."""
    program = (
        f"import sys; sys.path[0:0] = ['/opt/toolbelt']; import runner.server as s; s.serve({package!r})"
    )
    return ["python3", "-I", *flags, "-c", program]


@dataclass(frozen=True)
class Labelled:
    """A container or volume of this installation's."""

    id: str
    worker_id: str | None
    """The worker that made it."""
    created_at: float


class Containers:
    def __init__(
        self,
        client: docker.DockerClient,
        installation_id: str,
        worker_id: str | None = None,
        settings: SandboxSettings | None = None,
    ) -> None:
        self.client = client
        self.installation_id = installation_id
        self.worker_id = worker_id
        self.settings = settings or SandboxSettings()
        self._tags: dict[str, str] = {}
        self._abandoned = Tasks()

    async def create_volume(self) -> str:
        name = f"toolbelt-{secrets.token_hex(12)}"
        await asyncio.to_thread(self.client.api.create_volume, name, labels=self._labels())
        return name

    async def has_volume(self, name: str) -> bool:
        """The empty volume that Docker puts in place of a missing one has no label, and does not count."""
        try:
            found = await asyncio.to_thread(self.client.api.inspect_volume, name)
        except NotFound:
            return False
        return INSTALLATION_LABEL in (found["Labels"] or {})

    async def remove_volume(self, name: str) -> None:
        """Remove a volume, and first any container on it."""
        await self.remove_containers_on(name)
        with contextlib.suppress(NotFound):
            await asyncio.to_thread(self.client.api.remove_volume, name)

    async def remove_containers_on(self, volume: str) -> None:
        found = await asyncio.to_thread(self.client.api.containers, all=True, filters={"volume": volume})
        await asyncio.gather(*(self.remove_container(container["Id"]) for container in found))

    async def remove_container(self, container_id: str) -> None:
        await asyncio.to_thread(self._remove, container_id)

    async def list_containers(self, worker_id: str | None = None) -> list[Labelled]:
        found = await asyncio.to_thread(self.client.api.containers, all=True, filters=self._filter(worker_id))
        return [Labelled(each["Id"], each["Labels"].get(WORKER_LABEL), each["Created"]) for each in found]

    async def list_volumes(self, worker_id: str | None = None) -> list[Labelled]:
        found = await asyncio.to_thread(self.client.api.volumes, filters=self._filter(worker_id))
        return [
            Labelled(
                each["Name"],
                each["Labels"].get(WORKER_LABEL),
                datetime.fromisoformat(each["CreatedAt"]).timestamp(),
            )
            for each in found["Volumes"] or ()
        ]

    async def start(
        self,
        image: str,
        volume: str | None = None,
        *,
        memory_mb: int | None = None,
        command: Sequence[str] | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> Sandbox:
        """Start a sandbox, building its image if need be.

        With no volume, /workspace is in memory. An absolute path mounts that folder of the engine's
        host instead, and the sandbox runs as the folder's owner.
        """
        starting = asyncio.create_task(self._start(image, volume, memory_mb, command, environment or {}))
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            # Docker's calls cannot be interrupted, so the container is removed once it exists.
            self._abandoned.start(_discard(starting))
            raise
        except (DockerException, OSError) as error:
            raise ToolError("sandbox_unavailable", f"The {image} sandbox did not start: {error!r}") from error

    async def _start(
        self,
        image: str,
        volume: str | None,
        memory_mb: int | None,
        command: Sequence[str] | None,
        environment: Mapping[str, str],
    ) -> Sandbox:
        container_id = await asyncio.to_thread(self._create, image, volume, memory_mb, command, environment)
        async with contextlib.AsyncExitStack() as undo:
            undo.push_async_callback(self.remove_container, container_id)
            if volume and not Path(volume).is_absolute() and not await self.has_volume(volume):
                await self.remove_volume(volume)
                raise SandboxLost("The workspace's volume was removed from its engine")
            async with asyncio.timeout(START_SECONDS):
                channel = await attach(self.client.api, container_id)
                undo.callback(channel.abort)
                await asyncio.to_thread(self.client.api.start, container_id)
                try:
                    await channel.greeting.result()
                except SandboxLost:
                    reason = channel.last_words.decode(errors="replace")
                    raise DockerException(f"its runner exited. {reason}") from None
            undo.pop_all()
        return Sandbox(container_id, image, volume, channel, self.settings, self.remove_container)

    def _create(
        self,
        image: str,
        volume: str | None,
        memory_mb: int | None,
        command: Sequence[str] | None,
        environment: Mapping[str, str],
    ) -> str:
        options: dict[str, Any] = {
            "entrypoint": list(command or runner_command("runner", "-S")),
            "environment": {"MALLOC_ARENA_MAX": "2", **environment},
            "user": _user(volume),
            "hostname": "sandbox",
            "working_dir": "/workspace",
            "labels": self._labels(),
            "host_config": self._host_config(volume, memory_mb or self.settings.sandbox_memory_mb),
            # Together these set StdinOnce: the runner's input ends when its worker's connection does.
            "stdin_open": True,
            "detach": False,
            "use_config_proxy": False,
        }
        if image in self._tags:
            with contextlib.suppress(ImageNotFound):
                return str(self.client.api.create_container(self._tags[image], **options)["Id"])
        self._tags[image] = ensure_image(self.client, image)
        return str(self.client.api.create_container(self._tags[image], **options)["Id"])

    def _host_config(self, volume: str | None, memory_mb: int) -> Any:
        settings = self.settings
        # A tmpfs as large as the memory limit would wedge the sandbox when full.
        sizes_mb = {"/tmp": memory_mb // 2, "/run/toolbelt": memory_mb // 8}
        if volume is None:
            sizes_mb |= {"/tmp": memory_mb // 4, "/workspace": memory_mb // 2}
        file_bytes = settings.sandbox_file_mb << 20
        return self.client.api.create_host_config(
            auto_remove=True,
            binds=[f"{volume}:/workspace"] if volume else [],
            tmpfs={path: f"exec,mode=1777,uid=1000,gid=1000,size={size}m" for path, size in sizes_mb.items()},
            read_only=True,
            network_mode="none",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            log_config=LogConfig(type="none"),
            mem_limit=memory_mb << 20,
            memswap_limit=memory_mb << 20,
            nano_cpus=int(min(settings.sandbox_cpus, self._engine_cpus) * 1e9),
            pids_limit=settings.sandbox_processes,
            ulimits=[
                Ulimit(name="fsize", soft=file_bytes, hard=file_bytes),
                Ulimit(name="core", soft=0, hard=0),
            ],
            runtime=settings.sandbox_runtime,
        )

    def _remove(self, container_id: str) -> None:
        with contextlib.suppress(NotFound):
            try:
                self.client.api.remove_container(container_id, force=True, v=True)
            except APIError as error:
                if error.status_code != 409:
                    raise
                # The engine is already removing it.
                self.client.api.wait(container_id, timeout=60, condition="removed")

    @cached_property
    def _engine_cpus(self) -> int:
        return int(self.client.api.info()["NCPU"])

    def _labels(self) -> dict[str, str]:
        worker = {WORKER_LABEL: self.worker_id} if self.worker_id else {}
        return {INSTALLATION_LABEL: self.installation_id, **worker}

    def _filter(self, worker_id: str | None) -> dict[str, Any]:
        worker = [f"{WORKER_LABEL}={worker_id}"] if worker_id else []
        return {"label": [f"{INSTALLATION_LABEL}={self.installation_id}", *worker]}


def _user(volume: str | None) -> str:
    if volume and Path(volume).is_absolute():
        folder = Path(volume).stat()
        return f"{folder.st_uid}:{folder.st_gid}"
    return "1000:1000"


async def _discard(starting: asyncio.Task[Sandbox]) -> None:
    with contextlib.suppress(Exception):
        await (await starting).close()
