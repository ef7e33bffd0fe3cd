"""The keys of a study file and of a site file."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from fedtab.registry import MAX_CLIENTS, METRICS
from fedtab.settings.base import Integer, Number, Settings, Transport
from fedtab.settings.datasets import Text, Texts, listed
from fedtab.settings.decisions import Threshold
from fedtab.settings.nets import Device


def _fit_for_paths(name: str) -> str:
    if not re.fullmatch(r"[^\W_][\w.+-]{0,59}", name):
        raise ValueError(
            "becomes part of a path, so it should have up to 60 letters, digits and . _ + -, "
            "and start with a letter or digit"
        )
    return name


def _client_count(value: Any) -> int | str:
    if value == "sites":
        return value
    if not re.fullmatch("[0-9]{1,9}", str(value)) or not 1 <= int(value) <= MAX_CLIENTS:
        raise ValueError(f"should be a whole number from 1 to {MAX_CLIENTS}, or 'sites'")
    return int(value)


def _one_per_task(metrics: tuple[str, ...]) -> tuple[str, ...]:
    if not set(metrics) <= set(METRICS):
        raise ValueError(f"should be one of {', '.join(METRICS)}")
    if len({METRICS[metric] for metric in metrics}) < len(metrics):
        raise ValueError("should name at most one score for classification and one for regression")
    return metrics


Name = Annotated[Text, AfterValidator(_fit_for_paths)]
Seed = Annotated[Integer, Field(ge=0, lt=2**31)]
Seeds = Annotated[tuple[Seed, ...], BeforeValidator(listed), Field(min_length=1)]
ClientCount = Annotated[int | str, BeforeValidator(_client_count)]
Changes = dict[Name, dict[str, Any] | None]


class Experiment(Settings):
    name: Name | None = None
    table: Name | None = None  # experiments that give the same one share their tables
    seeds: Seeds | None = None  # in place of the study's
    target_score: Number | None = Field(None, gt=0)
    datasets: Texts = Field(min_length=1)
    partitions: Texts = Field(("iid",), min_length=1)
    models: Texts = Field(("mlp", "resnet", "tabnet", "rf", "gbdt", "xgb"), min_length=1)
    clients: Annotated[tuple[ClientCount, ...], BeforeValidator(listed)] = Field(
        (10,), min_length=1
    )


class Link(Settings):
    """The network that times are estimated for: its delay one way, and the server's bandwidth."""

    latency_ms: Number = Field(default=25, ge=0, le=1e6)
    bandwidth_mbps: Number = Field(default=100, ge=1e-3, le=1e9)


class StudySettings(Settings):
    name: Name
    description: Text = ""
    seeds: Seeds = (0, 1, 2)
    metric: Annotated[Texts, AfterValidator(_one_per_task)] = ()  # the headline, for each task
    threshold: Threshold | None = None
    recalibrate: bool = False
    experiments: tuple[Experiment, ...] = Field(min_length=1)
    device: Device = "auto"
    transport: Transport = "simulation"
    link: Link = Link()
    models: Changes | None = None
    datasets: Changes | None = None
    figures: Changes | None = None


SlurmName = Annotated[Text, Field(pattern=r"^[\w.,@:+-]+$")]


class SiteSettings(Settings):
    account: SlurmName | None = None
    cpu_partition: SlurmName | None = None
    gpu_partition: SlurmName | None = None
    gpus: bool = True
    gpu_syntax: Literal["gpus", "gres"] = "gpus"
    gpu_model: Annotated[Text, Field(pattern=r"^[\w.]+$")] | None = None
    max_jobs: Integer = Field(50, ge=1)
    group_size: Integer = Field(20, ge=1, le=100)
    max_minutes: Integer = Field(24 * 60, ge=1)
    max_silent_minutes: Integer = Field(60, ge=0)
