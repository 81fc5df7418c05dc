from pydantic import PositiveInt

from toolbelt.settings import Section


class CallCaps(Section):
    """Caps on calls."""

    max_queued_calls: PositiveInt = 10_000
    """Calls of one organisation that may wait for a worker, and likewise for approval."""
    max_running_calls: PositiveInt = 1_000
    """Calls of one organisation that may run at once. Further ones wait."""
