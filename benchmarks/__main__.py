"""Run the benchmark and print Markdown: `python -m benchmarks --help`.

All contenders get one thread and the same rows, from fedtab's own data steps with seed 0. They
take turns, and their time is CPU time summed over their processes, except in `sites`. Each part's
module gives its method.
"""

import importlib
import os
import platform
import tempfile
import time
from contextlib import chdir, suppress
from importlib import metadata
from pathlib import Path

import click
import psutil
from threadpoolctl import threadpool_info

from benchmarks.clock import MissingError

PARTS = (
    *("networks", "boosting", "forest", "jobs", "overhead", "scaling", "memory"),
    *("masks", "paillier", "mechanisms", "sites", "traffic", "release", "studies", "grid"),
)
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--repeats", default=3, type=click.IntRange(min=1), help="Samples per timing.")
@click.option("--peers", default="environments", type=Path, help="The frameworks' environments.")
@click.option("--forest", type=FILE, help="A file to use in place of forest's download.")
@click.option("--femnist", type=FILE, help="A file to use in place of femnist's download.")
def main(parts: tuple[str, ...], repeats: int, peers: Path, **paths: str | None) -> None:
    """Time fedtab and its peers side by side. With no part named, run them all."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    # The libraries read those variables as they load.
    from benchmarks.workbench import Workbench
    from fedtab.ingest.download import MIRROR

    if mirror := os.environ.get(MIRROR):
        os.environ[MIRROR] = str(Path(mirror).absolute())
    datasets = {name: {"path": path} for name, path in paths.items() if path}
    bench = Workbench(repeats, peers.absolute(), datasets)
    click.echo(describe_machine(bench.peers))
    click.echo(
        f"Times are CPU seconds unless a part says otherwise: the median of {repeats}, "
        "with the least and the most.\n"
    )
    with tempfile.TemporaryDirectory(prefix="fedtab-bench-") as folder, chdir(folder):
        for part in parts or PARTS:
            started = time.monotonic()
            try:
                for block in importlib.import_module(f"benchmarks.parts.{part}").run(bench):
                    click.echo(f"{block}\n")
            except MissingError as reason:
                click.echo(f"Not measured: {reason}\n")
            click.echo(f"{part} took {time.monotonic() - started:.0f} s", err=True)


def describe_machine(peers: Path) -> str:
    from fedtab.runs.machine import versions

    processor = platform.machine()
    with suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name\t: ")[1].splitlines()[0]
    memory = psutil.virtual_memory().total / 2**30
    own = versions() | {"scikit-learn": metadata.version("scikit-learn")}
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    folders = [str(folder) for folder in peers.glob("*/lib/*/site-packages")]
    theirs = {
        name: found.version
        for name in ("pfl", "flwr", "fedtree", "torch", "xgboost-cpu")
        for found in metadata.distributions(name=name, path=folders)
    }
    return (
        f"- Machine: {processor}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}. "
        f"One thread per process. BLAS kernels: {', '.join(sorted(kernels)) or 'unknown'}.\n"
        f"- Versions: {_listed(own)}.\n"
        f"- The frameworks: {_listed(theirs) or 'missing'}.\n"
    )


def _listed(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


if __name__ == "__main__":
    main()
