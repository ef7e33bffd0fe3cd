"""pfl's `FederatedAveraging`."""

from fedtab.frameworks.adapters import Adapter, Options
from fedtab.settings.nets import NetSettings


def for_networks(settings: NetSettings) -> Options:
    """A central SGD step of size 1, on updates that are weighted by rows, is FedAvg."""
    return {"central_learning_rate": 1.0, "local_learning_rate": settings.learning_rate}


ADAPTER = Adapter(for_networks)
