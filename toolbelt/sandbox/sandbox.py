"""A running container, reached through its runner."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sandbox_images.runner import frames
from toolbelt.egress.mirrors import sandbox_network
from toolbelt.errors import ToolError
from toolbelt.sandbox.channel import Channel
from toolbelt.sandbox.settings import SandboxSettings
from toolbelt.sandbox.stream import OnEvent, Stream

M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], value: Any) -> M:
    try:
        return model.model_validate(value)
    except ValidationError:
        raise ToolError("sandbox_error", "The sandbox sent a malformed reply") from None


@dataclass(frozen=True)
class Reply:
    value: Any
    """The operation's JSON, unchecked. See `validated`."""
    data: bytes
    """What it wrote to its stream."""


@dataclass
class Sandbox:
    id: str
    image: str
    volume: str | None
    channel: Channel
    _settings: SandboxSettings
    _remove: Callable[[str], Awaitable[None]]

    @property
    def alive(self) -> bool:
        return self.channel.alive

    def open(self, operation: str, arguments: Any = None, *, on_event: OnEvent | None = None) -> Stream:
        """Start one of the runner's operations, named `<module>.<key in its OPERATIONS>`."""
        return self.channel.open(operation, arguments, on_event, None)

    async def call(
        self,
        operation: str,
        arguments: Any = None,
        body: bytes = b"",
        *,
        on_event: OnEvent | None = None,
        max_bytes: int = frames.MAX_REPLY_BYTES,
    ) -> Reply:
        """Send `body` to an operation, and collect all that it sends back."""
        small = len(body) <= frames.PIECE_BYTES
        with self.channel.open(operation, arguments, on_event, body if small else None) as stream:
            if not small:
                await stream.write(body)
                stream.end()
            data = bytearray()
            while piece := await stream.read():
                data += piece
                if len(data) > max_bytes:
                    raise ToolError("too_large", f"The sandbox's reply is over {max_bytes:,} bytes")
            return Reply(await stream.result(), bytes(data))

    async def warm(self, environment: Mapping[str, str] | None = None) -> None:
        """Give user code its environment and limits, and start the image's interpreters ahead of it."""
        network = await asyncio.to_thread(sandbox_network)
        request = {
            "image": self.image,
            "environment": {**network.environment, **(environment or {})},
            "files": {path: content.decode("latin-1") for path, content in network.files.items()},
            "workspace_bytes": self._settings.workspace_disk_mb << 20,
            "floor_bytes": self._settings.disk_floor_mb << 20 if self.volume else 0,
            "cpus": math.ceil(self._settings.sandbox_cpus),
            "processes": self._settings.sandbox_processes,
        }
        await self.call("tunnel.listen", {"ports": network.ports})
        await self.call("warmup.warm", request)

    async def close(self) -> None:
        """Remove the container. Its volume stays."""
        self.channel.abort()
        await self._remove(self.id)
