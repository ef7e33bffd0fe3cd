"""The baselines that rearrange the clients, whatever the model."""

from fedtab.settings.base import ModelSettings
from fedtab.settings.nets import NetSettings


def baseline_module(settings: ModelSettings) -> str | None:
    """The module whose `fit` takes the place of a plain one. Networks train alone in stacks."""
    if settings.algorithm == "centralised":
        return "fedtab.runs.centralised"
    if settings.algorithm == "solo" and not isinstance(settings, NetSettings):
        return "fedtab.runs.solo"
    return None
