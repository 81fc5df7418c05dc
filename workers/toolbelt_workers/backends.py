from typing import TYPE_CHECKING

from toolbelt.service_call import ServiceBackends

if TYPE_CHECKING:
    from toolbelt_workers.holdings import Holding


class WorkerBackends(ServiceBackends):
    holding: "Holding"
    """The lease on the workspace, for the operations that save, replace or delete it."""
