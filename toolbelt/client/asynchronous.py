from typing import Self

from toolbelt.client.conversion import Conversion
from toolbelt.client.governance import Governance
from toolbelt.client.model_apis import ModelApis
from toolbelt.client.registry import Registry
from toolbelt.client.workspaces import Workspaces


class AsyncClient(Conversion, ModelApis, Workspaces, Governance, Registry):
    """A Toolbelt server, for asyncio. With no arguments it is the local one, as the login name."""

    async def close(self) -> None:
        await self._connection.wire.close(self._connection.wire.http)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
