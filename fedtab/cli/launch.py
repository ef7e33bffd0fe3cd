"""Starting Snakemake on the shipped workflow, from any folder."""

import os
import sys
from pathlib import Path

from fedtab.errors import FedtabError, suggest
from fedtab.layout import DEFAULT_STUDY, PRESETS, WORKFLOW

KEEP_OUTDATED = "FEDTAB_KEEP_OUTDATED"  # tells the workflow that `fedtab run` started it
LOCAL_STUDY = Path("study.yaml")
PROFILES = ("local", "slurm")
# These ask in so many words for finished results to be accepted or replaced.
ACT_ON_OUTDATED = {"--touch", "-t", "--forceall", "-F"}


def find_study(name: str | None) -> Path:
    if name is None:
        return LOCAL_STUDY if LOCAL_STUDY.exists() else DEFAULT_STUDY
    if Path(name).is_file():
        return Path(name)
    for preset, path in PRESETS.items():
        if name in (preset, f"{preset}.yaml", f"config/{path.name}"):
            return path
    nearby = [str(path) for path in sorted(Path(name).parent.glob("*.y*ml"))]
    raise FedtabError(f"There is no study '{name}'. {suggest(name, [*PRESETS, *nearby])}")


def launch(arguments: list[str], replace_outdated: bool) -> None:
    """Become Snakemake, so that signals and the exit status are its own."""
    from fedtab.study.reading import read_yaml

    name = None
    if arguments and not _is_for_snakemake(arguments[0]):
        name, *arguments = arguments
    # Our options come last, because some of Snakemake's swallow the words that follow them.
    command = [*_with_shipped_profile(arguments), "--snakefile", str(WORKFLOW / "Snakefile")]
    if not _has_option(arguments, "--configfile", "--configfiles"):
        study = find_study(name)
        read_yaml(study)  # says more about a broken file than Snakemake does
        command += ["--configfile", str(study.absolute())]
    elif name:
        raise FedtabError(f"Give either the study '{name}' or --configfile, not both.")
    if not _has_option(arguments, "--profile") and "SNAKEMAKE_PROFILE" not in os.environ:
        command += ["--profile", str(WORKFLOW / "profiles" / "local")]
    keep = not replace_outdated and not ACT_ON_OUTDATED & set(arguments)
    if keep and not _has_option(arguments, "--rerun-triggers"):
        # Without `code`: a release that rewords a rule's command must not retrain either.
        command += ["--rerun-triggers", "mtime", "params", "input"]
    environment = {**os.environ, KEEP_OUTDATED: "1" if keep else ""}
    os.execve(sys.executable, [sys.executable, "-m", "snakemake", *command], environment)


def _is_for_snakemake(word: str) -> bool:
    return word == "all" or word.startswith(("-", "results/", "downloads/"))


def _has_option(arguments: list[str], *options: str) -> bool:
    return any(word.partition("=")[0] in options for word in arguments)


def _with_shipped_profile(arguments: list[str]) -> list[str]:
    words = [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.startswith("--profile=") else [word])
    ]
    for place, word in enumerate(words[1:], 1):
        name = word.removeprefix("profiles/").rstrip("/")
        if words[place - 1] == "--profile" and name in PROFILES and not Path(word).is_dir():
            words[place] = str(WORKFLOW / "profiles" / name)
    return words
