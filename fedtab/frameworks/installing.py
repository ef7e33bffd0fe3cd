"""Making a framework's environment."""

from importlib import metadata
from pathlib import Path

from fedtab.errors import FedtabError
from fedtab.files import write_json
from fedtab.frameworks.environments import commands, environment, listing, requirements
from fedtab.frameworks.processes import FailedError, run
from fedtab.settings.frameworks import FRAMEWORKS


def install(name: str) -> None:
    try:
        for command in commands(name):
            run(command, Path(), {})
    except FailedError as failure:
        framework = FRAMEWORKS[name]
        raise FedtabError(
            f"{framework.label} could not be installed ({failure}). pip must be able to get the "
            f"packages of {requirements(name)[0][0]} for this Python, from PyPI or from the index "
            f"that PIP_INDEX_URL names. {framework.cure}"
        ) from failure
    places = [*map(str, environment(name).glob("lib/*/site-packages"))]
    versions = {own.name: own.version for own in metadata.distributions(path=places)}
    write_json(listing(name), {"format_version": 1, "versions": dict(sorted(versions.items()))})
