"""A folder in which the real workflow runs, as a user would run it."""

import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path

import pandas as pd
import yaml

from fedtab.jobs.warm.dispatcher import Dispatcher
from fedtab.layout import PACKAGE, WORKFLOW
from tests.studies import visits

PARTS = ["Snakefile", "README.md", "pyproject.toml"]
FOLDERS = ["fedtab", "rules", "scripts", "config", "envs", "profiles"]
SNAKEMAKE = [sys.executable, "-m", "snakemake"]
DRY_RUN = Path(__file__).with_name("dry_run.py")


@cache
def dispatcher():
    started = Dispatcher()
    started.start()
    return started


@cache
def compile_kernels():
    """Once in the checkout, or every copy of it would compile them for itself."""
    for path in sorted((PACKAGE / "trees").rglob("*.py")):
        if "@kernel(" in path.read_text():
            import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))


def copy_checkout(folder):
    compile_kernels()
    for name in FOLDERS:
        # With __pycache__, where the compiled tree kernels are.
        shutil.copytree(WORKFLOW / name, folder / name)
    for name in PARTS:
        shutil.copy(WORKFLOW / name, folder)


@dataclass
class Project:
    folder: Path
    command: list
    environment: dict = field(default_factory=dict)

    @classmethod
    def in_checkout(cls, folder, study):
        """A copy of the checkout whose default study is `study`."""
        copy_checkout(folder)
        visits().to_csv(folder / "config" / "visits.csv", index=False)
        (folder / "config" / "config.yaml").write_text(yaml.safe_dump(study))
        return cls(folder, SNAKEMAKE)

    @classmethod
    def with_command(cls, folder, study):
        """A folder with a study.yaml, for `fedtab`."""
        folder.mkdir(exist_ok=True)
        visits().to_csv(folder / "visits.csv", index=False)
        (folder / "study.yaml").write_text(yaml.safe_dump(study))
        return cls(folder, [Path(sys.executable).with_name("fedtab")])

    @property
    def results(self):
        return self.folder / "results" / "t"

    def start(self, *arguments, output=subprocess.PIPE):
        return subprocess.Popen(
            [*self.command, *arguments],
            cwd=self.folder,
            # Without bytecode files, each process would compile fedtab again.
            env={**os.environ, "PYTHONDONTWRITEBYTECODE": "", **self.environment},
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # A shell's background job ignores Ctrl-C, and would pass that on.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *arguments, fails=False):
        process = self.start(*arguments)
        output, _ = process.communicate()
        assert bool(process.returncode) == fails, output
        assert "Traceback" not in output, output
        return output

    def pending(self, *arguments):
        """The jobs that a dry run lists, such as `table datasets` and `train clinic/iid/3/rf/0`."""
        project = self
        if self.command == SNAKEMAKE:
            warm = dispatcher().arguments(["snakemake.cli", "snakemake.report", "smart_open"])
            command = [sys.executable, *warm, DRY_RUN, self.folder]
            # Jobs share a fork server only if their folder and environment are the same.
            project = Project(
                DRY_RUN.parent, command, self.environment | {"PYTEST_CURRENT_TEST": ""}
            )
        jobs = re.findall(r"^Job \d+: (.*)", project.run(*arguments, "--dry-run"), re.MULTILINE)
        return {re.sub(r",.*/runs/(.*)\.log| results/.*", r" \1", j).strip() for j in jobs} - {
            "all"
        }

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new, 1))

    def append(self, name, text="\nEDITED = True\n"):
        with (self.folder / name).open("a") as file:
            file.write(text)

    def scores(self):
        """All of metrics.csv that does not depend on the clock or the machine."""
        table = pd.read_csv(self.results / "metrics.csv", dtype=str, keep_default_na=False)
        return table.drop(columns=["train_seconds", "peak_mb"]).to_dict("records")
