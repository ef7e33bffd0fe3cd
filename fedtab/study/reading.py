"""Reading study files and site files, with errors that name the faulty key and how to fix it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from fedtab.errors import FedtabError, suggest
from fedtab.layout import SHIPPED_SITE
from fedtab.settings.study import SiteSettings
from fedtab.study.yaml_limits import read_within_limits

SettingsT = TypeVar("SettingsT", bound=BaseModel)
MOST_PROBLEMS = 8
_PLAIN_WORDS = {
    "tuple_type": "should be a list",
    "too_short": "should not be empty",
    "dict_type": "should hold `key: value` pairs",
    "model_type": "should hold `key: value` pairs",
}
LOCAL_SITE = Path("site.yaml")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML would keep the last of two equal keys in silence.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key '{key.value}' is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(read_within_limits(path), _Loader)
    except UnicodeError as error:
        raise FedtabError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise FedtabError(f"{path} is not valid YAML: {error}") from error
    except OSError as error:
        raise FedtabError(f"{path} cannot be read: {error.strerror}.") from error
    if not isinstance(content, dict | None):
        raise FedtabError(f"{path} should hold YAML `key: value` pairs.")
    return content or {}


def checked(kind: type[SettingsT], content: Mapping[str, Any], place: str = "") -> SettingsT:
    """Validate `content`, which stands at `place` (such as models.gbdt) in its file."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        # A list whose items are all wrong is also reported as too short.
        found = [e for e in error.errors() if e["type"] != "too_short" or not e["input"]]
        found = found or error.errors()
        # A misspelt key explains a missing one, so it comes first.
        found.sort(key=lambda problem: problem["type"] != "extra_forbidden")
        lines = [_describe(kind, problem, place) for problem in found[:MOST_PROBLEMS]]
        raise FedtabError("\n".join(lines)) from error


def _describe(kind: type[BaseModel], problem: Mapping[str, Any], place: str) -> str:
    location, value = problem["loc"], problem["input"]
    steps = (f"[{s}]" if isinstance(s, int) else f".{s}" for s in location if s != "[key]")
    where = (place + "".join(steps)).lstrip(".")
    if problem["type"] == "extra_forbidden":
        keys = _keys_at(kind, location[:-1])
        meant = "trees" if location[-1] == "rounds" and "trees" in keys else location[-1]
        return f"{where}: unknown key. {suggest(meant, keys)}"
    if problem["type"] == "missing":
        return f"{where} is required."
    shown = "an empty value" if value is None else f"{value!r:.80}"
    if problem["type"] == "literal_error":
        allowed = problem["ctx"]["expected"].split("'")[1::2]
        return f"{where}: {shown} is not allowed. {suggest(value, allowed)}"
    words = _PLAIN_WORDS.get(problem["type"], problem["msg"])
    if problem["type"] == "too_long":
        words = f"should have at most {problem['ctx']['max_length']} items"
    for opening in ("Value error, ", "Input ", "String "):
        words = words.removeprefix(opening)
    return f"{where}: {shown} {words.removesuffix('.')}."


def _keys_at(kind: Any, location: tuple[Any, ...]) -> list[str]:
    for step in location:
        if get_origin(kind) is dict:
            kind = get_args(kind)[1]
        elif isinstance(step, str):
            kind = kind.model_fields[step].annotation
        while not hasattr(kind, "model_fields") and get_origin(kind) is not dict:
            kind = get_args(kind)[0]
    return list(kind.model_fields)


def read_site() -> SiteSettings:
    """Read what a cluster calls its account, partitions and GPUs.

    `site.yaml` in the working folder takes the place of the one in the SLURM profile.
    """
    path = LOCAL_SITE if LOCAL_SITE.exists() else SHIPPED_SITE
    content = read_yaml(path)
    try:
        return checked(SiteSettings, content)
    except FedtabError as error:
        raise FedtabError(f"In {path}:\n{error}") from error
