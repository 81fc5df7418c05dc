"""What the client returns. These are plain dataclasses, since pydantic would double the time to import it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, Self, dataclass_transform

from toolbelt.client.errors import CallFailed

Json = dict[str, Any]
Status = Literal[
    "pending_approval", "queued", "running", "succeeded", "failed", "cancelled", "denied", "expired"
]
ApprovalStatus = Literal["pending", "approved", "denied", "expired", "cancelled"]
Role = Literal["agent", "approver", "admin"]


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
@dataclass
class Record:
    def __init_subclass__(cls) -> None:
        dataclass(kw_only=True)(cls)

    @classmethod
    def of(cls, data: Mapping[str, Any], **more: Any) -> Self:
        """Fields that a newer server adds are ignored."""
        known = {each.name: data[each.name] for each in fields(cls) if each.name in data}
        times = {
            name: datetime.fromisoformat(at) for name, at in known.items() if name.endswith("_at") and at
        }
        return cls(**known | times | more)


class Reply(Record):
    execution_id: str
    success: bool | None
    """The tool ran, whatever its exit code or HTTP status. None until it ends."""
    result: Any = None
    error: str | None = None
    error_code: str | None = None
    notice: str | None = None
    """Says when state was lost, such as a restarted shell."""
    execution_time_ms: int = 0

    def unwrap(self) -> Any:
        """The result. Raises `CallFailed` unless the tool ran."""
        if not self.success:
            raise CallFailed(self)
        return self.result


class Execution(Reply):
    id: str
    tool: str
    status: Status
    args: Json | None = None
    """Left out of listings, like `result`."""
    summary: str
    user_id: str
    workspace_id: str
    project_id: str | None
    agent_id: str | None
    label: str | None
    approval_id: str | None
    worker_id: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def ended(self) -> bool:
        return self.finished_at is not None


class Output(Record):
    stream: Literal["stdout", "stderr"]
    text: str


class Progress(Record):
    done: int
    total: int
    unit: str


class StoredFile(Record):
    """An upload or an artifact."""

    id: str
    name: str
    content_type: str
    size: int
    url: str
    expires_at: datetime | None


class ProgramResult(Record):
    stdout: str
    stderr: str
    exit_code: int
    truncated: bool = False
    """The middle of a stream was left out. `stream` gives far more."""
    value: str | None = None
    """A stateful program's last expression."""
    artifacts: list[StoredFile] = field(default_factory=list)
    notice: str | None
    execution_id: str

    @property
    def success(self) -> bool:
        return self.exit_code == 0


class FileEntry(Record):
    name: str
    path: str
    is_file: bool
    is_dir: bool
    is_symlink: bool
    size: int


class Document(Record):
    markdown: str
    title: str | None
    format: str
    warnings: list[str]
    """What was left out."""


class Tool(Record):
    id: str
    name: str
    description: str
    input_schema: Json


class Approval(Record):
    id: str
    status: ApprovalStatus
    tool: str
    description: str
    arguments: Json | None
    """None in a listing if they are over 64 KiB."""
    capabilities: list[str]
    paths: list[str]
    hosts: list[str]
    directory: str | None
    context_keys: list[str]
    timeout_seconds: float
    user_id: str
    workspace_id: str
    project_id: str | None
    agent_id: str | None
    label: str | None
    rule: Json | None
    execution_id: str
    execution_status: Status
    created_at: datetime
    expires_at: datetime
    decided_at: datetime | None
    decided_by: Json | None
    reason: str | None


class Verdict(Record):
    action: Literal["allow", "deny", "ask"]
    rule: Json | None


class Workspace(Record):
    id: str
    active: bool
    created_at: datetime
    saved_at: datetime | None
    size_bytes: int | None


class Snapshot(Record):
    id: str
    kind: Literal["requested", "recovered"]
    created_at: datetime
    size_bytes: int


class Key(Record):
    id: str
    role: Role
    name: str | None
    organization_id: str
    user_id: str | None
    project_id: str | None
    created_at: datetime
    revoked_at: datetime | None


class NewKey(Key):
    key: str = field(repr=False)
    """The server shows it this once."""


class Worker(Record):
    id: str
    state: str
    queues: list[str]
    host: str | None
    pid: int | None
    running: int
    queued: int
    workspaces: int
    max_workspaces: int
    pool: int
    started_at: datetime
    heartbeat_at: datetime


class Workers(Record):
    workers: list[Worker]
    queues: dict[str, int]
    """Calls waiting in each queue that workers share."""


class Project(Record):
    id: str
    name: str
    created_at: datetime


class RegisteredTool(Record):
    id: str
    project_id: str
    name: str
    type: Literal["http", "mcp"]
    description: str | None
    parameters: Json | None
    execute: Json | None
    output_mapping: Json | None
    preset_parameters: Json | None
    mcp: Json | None
    actions: list[str] | None
    denied_actions: list[str] | None
    context_keys: list[str] | None
    has_headers: bool


class Agent(Record):
    id: str
    project_id: str
    name: str
    tool_ids: list[str]


class ScriptTool(Record):
    id: str
    name: str
    description: str | None
    runtime: str
    source: str
    parameters: Json | None
    network_enabled: bool
    timeout_secs: int
    has_env: bool
