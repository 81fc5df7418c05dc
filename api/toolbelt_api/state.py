from typing import Annotated, cast

from fastapi import Depends, Request

from toolbelt.gateway import Gateway
from toolbelt.installation import Installation


async def installation_of(request: Request) -> Installation:
    return cast(Installation, request.app.state.installation)


async def gateway_of(request: Request) -> Gateway:
    return cast(Gateway, request.app.state.gateway)


Installed = Annotated[Installation, Depends(installation_of)]
Gated = Annotated[Gateway, Depends(gateway_of)]
