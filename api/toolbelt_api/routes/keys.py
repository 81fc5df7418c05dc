"""API keys."""

from dataclasses import replace
from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from toolbelt.errors import Forbidden
from toolbelt.identity import Role
from toolbelt.request import Name
from toolbelt.store import keys
from toolbelt_api.auth import Admin
from toolbelt_api.state import Installed

router = APIRouter(prefix="/admin/keys", tags=["Keys"])


class Grant(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    organization_id: Name | None = None
    """The caller's by default. Only the operator key may name another."""
    role: Role
    user_id: Name | None = None
    """Binds the key to one user."""
    project_id: Name | None = None
    """The only project whose registered tools the key may use."""
    name: Name | None = None


class Key(Grant):
    model_config = ConfigDict(extra="ignore")

    id: str
    created_at: datetime
    revoked_at: datetime | None


class NewKey(Key):
    key: str
    """Shown this once."""


class Keys(BaseModel):
    data: list[Key]


@router.post("", status_code=201)
async def create_key(grant: Grant, caller: Admin, installation: Installed) -> NewKey:
    organization_id = grant.organization_id or caller.organization_id
    if organization_id != caller.organization_id and not caller.is_operator:
        raise Forbidden("Only the operator key can make keys for another organisation")
    if caller.project_id not in (None, grant.project_id):
        raise Forbidden(
            "This key is bound to one project, so a key that it makes needs the same 'project_id'"
        )
    key, fields = keys.new_key(), grant.model_dump(mode="json") | {"organization_id": organization_id}
    maker = replace(caller, organization_id=organization_id)
    row = await installation.database.run(keys.create, maker, key, fields)
    return NewKey(key=key, **row.model_dump())


@router.get("")
async def list_keys(caller: Admin, installation: Installed) -> Keys:
    rows = await installation.database.read(keys.listing, caller.organization_id)
    return Keys(data=[Key(**row.model_dump()) for row in rows])


@router.delete("/{key_id}", status_code=204)
async def revoke_key(key_id: Name, caller: Admin, installation: Installed) -> None:
    """Takes effect within a second, on every API process."""
    await installation.database.run(keys.revoke, caller, key_id)
