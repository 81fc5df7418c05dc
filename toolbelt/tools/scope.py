from dataclasses import dataclass


@dataclass(frozen=True)
class Scope:
    """What decides which tools a caller has."""

    organization_id: str
    revision: int
    """Rises with every change to the organisation's policy or registry."""
    user_id: str | None = None
    project_id: str | None = None
    agent_id: str | None = None
