"""The time that a run's messages would spend on a network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from fedtab.runs.record import Record


class Link(TypedDict):
    """The fields of a `Network`, as a job's spec holds them."""

    latency_ms: float
    bandwidth_mbps: float


@dataclass(frozen=True)
class Network:
    """latency_ms: one way. bandwidth_mbps: of the server's link, which all clients share."""

    latency_ms: float
    bandwidth_mbps: float

    def seconds(self, round_trips: float, size: float) -> float:
        return 2 * round_trips * self.latency_ms / 1e3 + 8 * size / (self.bandwidth_mbps * 1e6)

    def estimates(self, record: Record) -> Mapping[str, float]:
        """The counts and times of a run's rounds, and the time of what came before them.

        Empty if the run's messages were not counted.
        """
        costs = record.costs
        if "round_trips" not in costs:
            return {}
        found = {
            f"{way}{count}": costs[f"{way}{count}"] - costs[f"setup_{count}"]
            for way in ("", "per_node_")
            for count in ("messages", "round_trips")
        }
        size = costs["bytes_up"] + costs["bytes_down"] - costs["setup_bytes"]
        per_level = self.seconds(found["round_trips"], size)
        per_node = self.seconds(found["per_node_round_trips"], size)
        return found | {
            "bytes": size,
            "megabytes": size / 1e6,
            "seconds": per_level,
            "per_node_seconds": per_node,
            "speed_up": per_node / per_level if per_level else 1.0,
            "setup_seconds": self.seconds(costs["setup_round_trips"], costs["setup_bytes"]),
        }

    def note(self) -> str:
        return (
            f"Times are estimated, not measured. They assume a latency of {self.latency_ms:g} ms "
            f"each way and {self.bandwidth_mbps:g} Mbit/s at the server, and leave out all "
            "computing time."
        )
