"""Starting Snakemake on the shipped workflow, from any folder."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from fedtab.errors import FedtabError, suggest
from fedtab.layout import DEFAULT_STUDY, PRESETS, WORKFLOW

KEEP_OUTDATED = "FEDTAB_KEEP_OUTDATED"  # tells the workflow that `fedtab run` started it
LOCAL_STUDY = Path("study.yaml")
CONFIGFILE = ("--configfile", "--configfiles")
PROFILES = ("local", "slurm")
# These ask in so many words for finished results to be accepted or replaced.
ACT_ON_OUTDATED = {"--touch", "-t", "--forceall", "-F"}


def find_studies(names: Sequence[str]) -> list[Path]:
    return [*map(_find_study, names)] or [LOCAL_STUDY if LOCAL_STUDY.exists() else DEFAULT_STUDY]


def _find_study(name: str) -> Path:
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

    names, arguments = _separate_studies(arguments)
    studies = find_studies(names)
    for study in studies:
        read_yaml(study)  # says more about a broken file than Snakemake does
    # Our options come last, because some of Snakemake's swallow the words that follow them.
    command = [*_with_shipped_profile(arguments), "--snakefile", str(WORKFLOW / "Snakefile")]
    command += ["--configfile", *(str(study.absolute()) for study in studies)]
    if not _has_option(arguments, "--profile") and "SNAKEMAKE_PROFILE" not in os.environ:
        command += ["--profile", str(WORKFLOW / "profiles" / "local")]
    keep = not replace_outdated and not ACT_ON_OUTDATED & set(arguments)
    if keep and not _has_option(arguments, "--rerun-triggers"):
        # The params of a kept result do differ, so the stamps alone must say what has changed.
        command += ["--rerun-triggers", "mtime"]
    environment = {**os.environ, KEEP_OUTDATED: "1" if keep else ""}
    os.execve(sys.executable, [sys.executable, "-m", "snakemake", *command], environment)


def _separate_studies(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Return the words that name studies, wherever they stand, and the words for Snakemake."""
    studies, others = [], []
    option = ""  # the last one seen, whose value a word may be
    for word in _without_equals(arguments):
        if word.startswith("-"):
            option = word
            if option not in CONFIGFILE:
                others.append(word)
        elif _is_study(word, option):
            studies.append(word)
        else:
            others.append(os.path.relpath(word) if _is_target(word) else word)
    return studies, others


def _is_study(word: str, option: str) -> bool:
    if not option or option in CONFIGFILE:
        return not _is_target(word) and word != "all"
    takes_a_file = option.endswith(("profile", "-config"))
    return (
        not takes_a_file
        and "=" not in word
        and (word in PRESETS or word.endswith((".yaml", ".yml")))
    )


def _is_target(word: str) -> bool:
    return bool(word) and os.path.relpath(word).startswith(("results/", "downloads/"))


def _without_equals(arguments: list[str]) -> Iterator[str]:
    for word in arguments:
        is_ours = word.partition("=")[0] in (*CONFIGFILE, "--profile")
        yield from word.split("=", 1) if is_ours else [word]


def _has_option(arguments: list[str], *options: str) -> bool:
    return any(word.partition("=")[0] in options for word in arguments)


def _with_shipped_profile(arguments: list[str]) -> list[str]:
    words = list(arguments)
    for place, word in enumerate(words[1:], 1):
        name = word.removeprefix("profiles/").rstrip("/")
        if words[place - 1] == "--profile" and name in PROFILES and not Path(word).is_dir():
            words[place] = str(WORKFLOW / "profiles" / name)
    return words
