"""Making a framework's environment."""

import sys
from pathlib import Path

from fedtab.errors import FedtabError
from fedtab.files import write_json
from fedtab.frameworks.environments import environment, listing, python_of, requirements, versions
from fedtab.frameworks.processes import FailedError, run
from fedtab.settings.frameworks import FRAMEWORKS


def install(name: str) -> None:
    """A whole environment is left alone, as studies in other folders may be using it."""
    whole = environment(name) / "installed"
    if not (whole.exists() and python_of(name).exists()):
        _make(name)
        whole.touch()
    write_json(listing(name), {"format_version": 1, "versions": versions(name)})


def _make(name: str) -> None:
    framework, python = FRAMEWORKS[name], python_of(name)
    pip = [str(python), "-m", "pip", "--disable-pip-version-check", "install"]
    try:
        run([sys.executable, "-m", "venv", "--clear", environment(name)], Path(), {})
        run([*pip, "--requirement", requirements(name)], Path(), {})
        run([python, "-P", "-c", f"import {framework.module}"], Path(), {})  # it may lack a library
    except FailedError as failure:
        raise FedtabError(
            f"{framework.label} could not be installed ({failure}). pip must be able to get the "
            f"packages of {requirements(name)} for this Python, from PyPI or from the index "
            f"that PIP_INDEX_URL names. {framework.cure}"
        ) from failure
