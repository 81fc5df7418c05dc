"""What one sandbox may use."""

from pydantic import Field

from toolbelt.settings import Section


class SandboxSettings(Section):
    """Sandboxes."""

    sandbox_memory_mb: int = Field(2048, ge=64)
    """Memory for each sandbox, with no swap. `/tmp` counts towards it and may take half."""
    sandbox_cpus: float = Field(2, gt=0)
    """Cores for each sandbox, or all that the engine has if that is fewer."""
    sandbox_processes: int = Field(512, ge=64)
    """Processes and threads in each sandbox."""
    sandbox_file_mb: int = Field(4096, ge=1)
    """The largest file that a sandbox can write."""
    workspace_disk_mb: int = Field(10240, ge=1)
    """Processes that keep writing to a workspace larger than this are killed."""
    disk_floor_mb: int = Field(1024, ge=0)
    """Processes that keep writing when the engine's disk has less than this free are killed."""
    sandbox_runtime: str | None = None
    """The OCI runtime, such as `runsc`. The engine's own by default."""
