"""Approvals, policy, keys and workers: what approvers and admins do."""

from collections.abc import Mapping
from typing import Any, Unpack

from toolbelt.client.calls import Calls, present
from toolbelt.client.connection import parsed
from toolbelt.client.options import CallOptions
from toolbelt.client.records import (
    Approval,
    ApprovalStatus,
    Json,
    Key,
    NewKey,
    Role,
    Verdict,
    Worker,
    Workers,
)
from toolbelt.client.routes import route

_APPROVALS, _KEYS, _POLICY = "/api/v1/beta/approvals", "/api/v1/admin/keys", "/api/v1/policy"


class Governance(Calls):
    async def list_approvals(
        self, status: ApprovalStatus | None = "pending", *, limit: int | None = None
    ) -> list[Approval]:
        """Newest first. A `status` of None gives them all."""
        return [Approval.of(each) for each in await self._connection.pages(_APPROVALS, limit, status=status)]

    async def get_approval(self, approval_id: str) -> Approval:
        return Approval.of(await self._connection.json("GET", route(_APPROVALS + "/{}", approval_id)))

    async def approve(self, approval_id: str) -> None:
        """Run the stored call, once. Reversing an earlier decision raises `Conflict`."""
        await self._connection.json("POST", route(_APPROVALS + "/{}/approve", approval_id))

    async def deny(self, approval_id: str, reason: str | None = None) -> None:
        """The caller sees the reason."""
        await self._connection.json("POST", route(_APPROVALS + "/{}/deny", approval_id), {"reason": reason})

    async def get_policy(self) -> Json:
        return dict(await self._connection.json("GET", _POLICY))

    async def set_policy(self, policy: Mapping[str, Any]) -> Json:
        """Replace the organisation's policy with `{"rules": [...]}`."""
        return dict(await self._connection.json("PUT", _POLICY, dict(policy)))

    async def check_policy(
        self, tool: str, args: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Verdict:
        """What policy would say to this call. Nothing runs."""
        return Verdict.of(await self._post(f"{_POLICY}/check", tool, args, self._chosen(options)))

    async def create_key(
        self,
        role: Role,
        *,
        name: str | None = None,
        user_id: str | None = None,
        project_id: str | None = None,
    ) -> NewKey:
        """A key in this client's organisation. A lost reply raises, since a retry would make a second."""
        grant = present(role=role, name=name, user_id=user_id, project_id=project_id)
        request = self._connection.prepare("POST", _KEYS, grant)
        return NewKey.of(parsed(await self._connection.send(request, repeatable=False)))

    async def list_keys(self) -> list[Key]:
        return [Key.of(each) for each in (await self._connection.json("GET", _KEYS))["data"]]

    async def revoke_key(self, key_id: str) -> None:
        await self._connection.json("DELETE", route(_KEYS + "/{}", key_id))

    async def list_workers(self) -> Workers:
        reply = await self._connection.json("GET", "/api/v1/admin/workers")
        return Workers.of(reply, workers=[Worker.of(each) for each in reply["data"]])
