"""An organisation's policy, and the dry run."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from pydantic import BaseModel

from toolbelt.egress.hosts import host_of
from toolbelt.errors import BadRequest
from toolbelt.policy.operator_file import load_json
from toolbelt.policy.rules import Action, Webhook, parse_policy
from toolbelt.policy.service import policies
from toolbelt.request import ExecuteRequest
from toolbelt.store import policies as stored
from toolbelt_api.auth import Admin, Agent
from toolbelt_api.jwts import Verifier
from toolbelt_api.state import Gated, Installed

router = APIRouter(prefix="/policy", tags=["Policy"])


class WebhookView(BaseModel):
    url: str


class PolicyView(BaseModel):
    rules: list[dict[str, Any]]
    approval_webhook: WebhookView | None = None


class Verdict(BaseModel):
    action: Action
    rule: dict[str, Any] | None


# The route reads its own body, to refuse repeated keys and to name a faulty rule by its number.
_BODY = {
    "schema": {
        "type": "object",
        "required": ["rules"],
        "properties": {
            "rules": {"type": "array", "items": {"type": "object"}},
            "approval_webhook": Webhook.model_json_schema() | {"required": ["url"]},
        },
    },
    "example": {"rules": [{"capability": "execute", "action": "ask"}]},
}


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Incomplete JWT settings stop the API from starting, rather than fail its first token."""
    app.state.installation.part(Verifier)
    yield


@router.get("", response_model_exclude_none=True)
async def read_policy(caller: Admin, installation: Installed) -> PolicyView:
    """The webhook's secret is never shown."""
    row = await installation.database.read(stored.get, caller.organization_id)
    return _view(json.loads(row.rules), installation.part(policies).webhook_in(row))


@router.put(
    "",
    response_model_exclude_none=True,
    openapi_extra={"requestBody": {"required": True, "content": {"application/json": _BODY}}},
)
async def replace_policy(request: Request, caller: Admin, installation: Installed) -> PolicyView:
    """Applies from the next call. A webhook given without a secret keeps it, if its URL is unchanged."""
    try:
        document = load_json(await request.body())
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"The body is not valid JSON: {error}") from None
    row = await installation.database.read(stored.get, caller.organization_id)
    earlier = installation.part(policies).webhook_in(row)
    if earlier and isinstance(document, dict) and document.get("approval_webhook") == {"url": earlier.url}:
        document["approval_webhook"] = earlier
    policy = await asyncio.to_thread(parse_policy, document)
    rules, webhook = [rule.as_written() for rule in policy.rules], policy.approval_webhook
    encrypted = installation.cipher.encrypt(webhook.model_dump_json()) if webhook else None
    await installation.database.run(
        stored.put, caller, rules, encrypted, host_of(webhook.url) if webhook else None
    )
    return _view(rules, webhook)


@router.post("/check")
async def check(body: ExecuteRequest, caller: Agent, installation: Installed, gateway: Gated) -> Verdict:
    """What policy would say to this call. Nothing runs, and nothing is recorded."""
    scope = await gateway.scope(caller, body.project_id, body.agent_id)
    tool = await gateway.resolve(scope, body.tool)
    judged = await installation.part(policies).judge(
        scope.organization_id, scope.revision, tool, tool.parse(body.args)
    )
    return Verdict(action=judged.action, rule=judged.rule)


def _view(rules: list[dict[str, Any]], webhook: Webhook | None) -> PolicyView:
    return PolicyView(rules=rules, approval_webhook=WebhookView(url=webhook.url) if webhook else None)
