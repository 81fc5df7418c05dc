"""Tells a policy's webhook that a call waits for approval."""

import asyncio
import json
from datetime import UTC, datetime
from html import escape
from typing import TYPE_CHECKING

import structlog

from toolbelt.egress.fetch import Request
from toolbelt.errors import ToolbeltError
from toolbelt.policy.rules import Webhook
from toolbelt.policy.service import policies
from toolbelt.store import approvals, webhooks
from toolbelt.store.approvals import Approval, State
from toolbelt.store.webhooks import DeliveryRow
from toolbelt.tools.call import Gate
from toolbelt.web.service import fetch

if TYPE_CHECKING:
    from toolbelt.installation import Installation

log = structlog.get_logger()

ATTEMPT_SECONDS = 10
RETRY_SECONDS = (1, 5, 30, 120, 600, 1800, 3600, 4 * 3600, 8 * 3600)
_AT_ONCE = 100


async def deliver_due(installation: "Installation") -> None:
    due = await installation.database.read(webhooks.due, _AT_ONCE)
    await asyncio.gather(*(_attempt(installation, delivery) for delivery in due))


async def _attempt(installation: "Installation", delivery: DeliveryRow) -> None:
    database = installation.database
    if not await database.run(webhooks.claim, delivery, 3 * ATTEMPT_SECONDS):
        return
    fault = await _send(installation, delivery)
    if fault and delivery.attempts < len(RETRY_SECONDS):
        await database.run(webhooks.retry, delivery, RETRY_SECONDS[delivery.attempts])
    else:
        await database.run(webhooks.finish, delivery)
    if fault:
        log.warning("approval webhook failed", approval_id=delivery.approval_id, fault=fault)


async def _send(installation: "Installation", delivery: DeliveryRow) -> str | None:
    """Gives what went wrong, if anything. Nothing is sent for an approval that has closed meanwhile."""
    organization_id = delivery.organization_id
    try:
        approval = await installation.database.read(approvals.get, organization_id, delivery.approval_id)
        webhook = (await installation.part(policies).webhooks(organization_id)).get(delivery.source)
        if webhook is None or approval.state is not State.PENDING:
            return None
        request = _signed(webhook, delivery.approval_id, _payload(approval, installation.public_url))
        async with asyncio.timeout(ATTEMPT_SECONDS):
            reply = await installation.part(fetch).send(organization_id, Gate(), request)
    except TimeoutError:
        return f"No answer within {ATTEMPT_SECONDS} s"
    except ToolbeltError as error:
        return error.message
    return None if 200 <= reply.status < 300 else f"The webhook answered HTTP {reply.status}"


def _payload(approval: Approval, public_url: str) -> bytes:
    """The arguments stay behind the link, since they may hold secrets and chat channels are widely read."""
    row, execution, _ = approval
    link = f"{public_url}/console#/approvals/{row.id}"
    tool, user = (_slack_code(text) for text in (execution.tool, execution.user_id))
    event = {
        "type": "approval.requested",
        "timestamp": datetime.fromtimestamp(row.created_at, UTC).isoformat(),
        "text": f"{user} needs approval to run {tool}: {link}",
        "data": {
            "approval_id": row.id,
            "execution_id": execution.id,
            "organization_id": execution.organization_id,
            "user_id": execution.user_id,
            "workspace_id": execution.workspace_id,
            "tool": execution.tool,
            "rule": json.loads(execution.rule or "null"),
            "expires_at": datetime.fromtimestamp(row.expires_at, UTC).isoformat(),
            "url": link,
        },
    }
    return json.dumps(event).encode()


def _slack_code(text: str) -> str:
    """Escaped and in a code span, so that a name can neither mention a channel nor pose as a link."""
    return "`" + escape(text, quote=False).replace("`", "'") + "`"


def _signed(webhook: Webhook, message_id: str, body: bytes) -> Request:
    import standardwebhooks

    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(webhook.key).sign(message_id, now, body.decode()),
    }
    return Request(webhook.url, "POST", headers, body=body, max_bytes=1 << 20, follow_redirects=False)
