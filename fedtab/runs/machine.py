"""Facts about the process that ran a job, for its record."""

import platform
from contextlib import suppress
from importlib import metadata

from fedtab import __version__

LIBRARIES = (
    "numpy",
    "pyarrow",
    "numba",
    "xgboost",
    "xgboost-cpu",
    "torch",
    "pytorch-tabnet",
    "optuna",
    "gmpy2",
)


def versions() -> dict[str, str]:
    found = {"fedtab": __version__, "python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
