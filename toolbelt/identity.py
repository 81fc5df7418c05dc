"""Who is calling, and whose things they reach."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from toolbelt.digest import digest

DEFAULT = "default"
MAINTENANCE = "maintenance"
"""The `key_id` of what the operator's commands run on their own account."""


class Role(StrEnum):
    AGENT = "agent"
    APPROVER = "approver"
    ADMIN = "admin"


@dataclass(frozen=True)
class Caller:
    """A checked token, together with the identity headers that came with it."""

    key_id: str
    """An API key's id, `operator`, or `jwt:<subject>`."""
    organization_id: str
    role: Role
    user_id: str | None = None
    project_id: str | None = None
    """The only project whose registered tools this token may use."""
    bound_to_user: bool = False
    """The token itself names the user, so no header can change it."""

    @property
    def is_operator(self) -> bool:
        return self.key_id == "operator"

    @property
    def oversees(self) -> bool:
        """May see the executions of every user in the organisation."""
        return self.role == Role.ADMIN


@dataclass(frozen=True)
class Owner:
    """One user's workspace, which is also the scope of `memory`."""

    organization_id: str
    user_id: str
    workspace_id: str = DEFAULT

    @cached_property
    def workspace_key(self) -> str:
        """Names the workspace across the installation, in rows, labels and blob keys."""
        return digest(self.organization_id, self.user_id, self.workspace_id)[:32]
