from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from toolbelt.settings import Section


class WorkerSettings(Section):
    """Workspaces on a worker."""

    pool_size: NonNegativeInt = 4
    """Started sandboxes that a worker keeps for new workspaces."""
    worker_workspaces: PositiveInt = 200
    """Workspaces whose sandboxes one worker keeps running. Past that, it stops the one idle for longest."""
    max_workspaces: PositiveInt = 10_000
    """Workspaces that one organisation may have."""
    idle_seconds: PositiveFloat = 900
    """How long a workspace's processes last after its last call."""
    save_seconds: PositiveFloat = 120
    """How often a workspace in use is saved to the blob store, if it has changed."""
    drain_seconds: NonNegativeFloat = 60
    """How long a stopping worker waits for running calls. Saving its workspaces may take 45 s more."""
    takeover_wait_seconds: NonNegativeFloat = 2
    """How long unsaved files wait for a worker to return to their engine, before the last save is used."""
