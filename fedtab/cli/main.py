"""The `fedtab` command. Each subcommand imports its work late, so that --help answers at once."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from fedtab import __version__
from fedtab.cli import deploy, federation
from fedtab.errors import FedtabError, suggest
from fedtab.jobs.snakemake import launch, separate_studies
from fedtab.layout import DEFAULT_STUDY, LOCAL_STUDY, PRESETS

READING_OPTIONS = (
    click.option("--sheet", metavar="NAME", help="The sheet of an Excel file."),
    click.option("--separator", metavar="SIGN", help=r"The column separator; \t is a tab."),
    click.option("--decimal", metavar="SIGN", help="The decimal sign: a point or a comma."),
    click.option("--encoding", metavar="NAME", help="Such as utf-8 or cp1252."),
    click.option("--skip-rows", type=int, metavar="N", help="Rows to skip above the table."),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option("--header-rows", type=int, metavar="N", help="Rows of names, units and so on."),
    click.option("--day-first/--month-first", default=None, help="How to read 01/02/2024."),
    click.option("--format", metavar="NAME", help="Such as text, excel, parquet or stata."),
)
THRESHOLD = click.option(
    "--threshold", type=float, metavar="P", help="A probability, in place of the study's threshold."
)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
ABOUT = f"""Compare federated trees and neural networks on tabular data.

STUDY is a YAML file, or a shipped study by name: {", ".join(PRESETS)}. Without it, study.yaml in
this folder is used, or else the demo. Later files override earlier ones. Everything is
written under this folder.
"""


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that override what is guessed about a file's layout."""
    for option in reversed(READING_OPTIONS):
        command = option(command)
    return command


def given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user gave. Those for reading a file are checked like a study's keys."""
    from fedtab.settings.datasets import FileSettings  # here, so that --help answers at once
    from fedtab.study.reading import checked

    given = {name: value for name, value in options.items() if value not in (None, ())}
    if given.get("separator") == r"\t":
        given["separator"] = "\t"
    checked(FileSettings, {k: v for k, v in given.items() if k in FileSettings.model_fields})
    return given


@click.group(help=ABOUT, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fedtab")
def commands() -> None:
    pass


for command in (federation.invite, federation.sites, federation.hub, federation.try_sites):
    commands.add_command(command)
for command in (deploy.refit, deploy.export):
    commands.add_command(command)


@commands.command(context_settings={"ignore_unknown_options": True})
@click.option(
    "--replace-outdated", is_flag=True, help="Retrain the runs that an upgrade has outdated."
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[STUDY]... [SNAKEMAKE]...")
def run(arguments: tuple[str, ...], replace_outdated: bool) -> None:
    """Run a study, or what is left of it.

    Other options and targets go to Snakemake, such as --cores 4, -n or --profile slurm.
    """
    from fedtab.cli.idle import say_if_idle
    from fedtab.study.reading import read_yaml

    names, for_snakemake = separate_studies(list(arguments))
    studies = _find_studies(names)
    for study in studies:
        read_yaml(study)  # says more about a broken file than Snakemake does
    if not replace_outdated and (lines := say_if_idle(studies, for_snakemake)):
        click.echo("\n".join(lines), err=True)
    else:
        launch(studies, for_snakemake, replace_outdated)


@commands.command()
@click.argument("study", nargs=-1)
def plan(study: tuple[str, ...]) -> None:
    """List a study's runs, what is done, and a rough cost."""
    from fedtab.cli.listing import list_plan
    from fedtab.study.plan import Plan
    from fedtab.study.study import read_study

    click.echo("\n".join(list_plan(Plan(read_study(*_find_studies(study)), keep_outdated=True))))


@commands.command()
@click.argument("study", nargs=-1)
def report(study: tuple[str, ...]) -> None:
    """Make a report of the runs finished so far, even while the study is running."""
    from fedtab.cli.outcome import draw_partial
    from fedtab.study.plan import Plan
    from fedtab.study.study import read_study

    click.echo(
        draw_partial(Plan(read_study(*_find_studies(study)), keep_outdated=True)) / "report.html"
    )


@commands.command()
@click.argument("table", required=False, type=click.Path(path_type=Path), metavar="[FILE]")
@click.option("--target", metavar="COLUMN", help="The column to predict.")
@click.option("--client-column", metavar="COLUMN", help="The column that names each row's site.")
@click.option("--drop", metavar="COLUMN", multiple=True, help="A column to ignore. Repeatable.")
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="The task, if fedtab guesses it wrong.",
)
@click.option("--site", is_flag=True, help="Write site.yaml, for a SLURM cluster, instead.")
@click.option("--federation", is_flag=True, help="Survey the real sites that have joined instead.")
@click.option("--id-column", metavar="COLUMN", help="Joins real sites with different columns.")
@reading_options
def init(table: Path | None, site: bool, federation: bool, **options: Any) -> None:
    """Write a commented study.yaml, for your table or as a template.

    FILE is a table, or a folder with one for each site. With --federation, it is the folder that
    `fedtab invite` made, if that has another name. The options from --sheet onwards override what
    fedtab guesses about the file's layout.
    """
    from fedtab.cli.init import start_study

    click.echo("\n".join(start_study(table, site, federation, given_options(options))))


@commands.command()
@click.argument("invitation", type=FILE)
@click.argument("table", type=FILE, metavar="FILE")
@click.option(
    "--folder", type=Path, help="For the site's policy, logs and models. Default: its name."
)
@click.option(
    "--allow",
    multiple=True,
    type=click.Choice(["models", "vertical", "rows"]),
    help="A further kind of reply, for the policy that the first start writes. Repeatable.",
)
@click.option(
    "--algorithm", multiple=True, type=FILE, help="A file of code that runs may use. Repeatable."
)
@click.option("--new-rows", type=FILE, help="A party's rows for a joint prediction.")
@click.option(
    "--threads", default=1, type=click.IntRange(1, 1024), help="For training. Default: 1."
)
@reading_options
def join(
    invitation: Path,
    table: Path,
    folder: Path | None,
    allow: tuple[str, ...],
    algorithm: tuple[Path, ...],
    new_rows: Path | None,
    threads: int,
    **reading: Any,
) -> None:
    """Take part in a federation with your own FILE, until Ctrl-C. No row leaves this machine.

    INVITATION is the file from the coordinator. The options from --sheet onwards override what
    fedtab guesses about the file's layout.
    """
    from fedtab.cli.join import join_federation

    asked = folder, allow, algorithm, new_rows, threads
    join_federation(invitation, table, given_options(reading), *asked)


@commands.command()
@click.argument("file", type=FILE)
def trust(file: Path) -> None:
    """Let stored models run the network in FILE. Read it first: it is code."""
    from fedtab.settings import own_code

    own_code.trust(file)
    click.echo(f"Models may now run this version of {file}.")


@commands.command()
@click.argument("run_folder", type=click.Path(path_type=Path))
@click.argument("files", nargs=-1, type=FILE, metavar="FILE")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A .csv, .tsv or .parquet file. Without it, CSV is printed.",
)
@click.option("--site", metavar="NAME", help="The site of all rows.")
@click.option(
    "--federation", default="federation", type=Path, help="Its folder, for a joint prediction."
)
@click.option(
    "--allow-unknown-sites", is_flag=True, help="Leave rows empty whose site has no model."
)
@THRESHOLD
@reading_options
def predict(
    run_folder: Path,
    files: tuple[Path, ...],
    output: Path | None,
    site: str | None,
    federation: Path,
    allow_unknown_sites: bool,
    threshold: float | None,
    **reading: Any,
) -> None:
    """Add a run's predictions to the rows of FILE.

    RUN_FOLDER is a run's folder under results/STUDY/runs/; the report recommends one. Columns are
    matched by name and cleaned as in training. The options from --sheet onwards override what
    fedtab guesses about the file's layout.
    """
    if not files:
        from fedtab.sites.prediction import predict_jointly

        click.echo(predict_jointly(run_folder, federation, threshold))
        return
    from fedtab.predict.scored_file import score_files

    for line in score_files(
        run_folder, files, output, site, given_options(reading), allow_unknown_sites, threshold
    ):
        click.echo(line, err=True)


@commands.command()
@click.argument("run_folder", type=click.Path(path_type=Path))
@click.argument("files", nargs=-1, required=True, type=FILE, metavar="FILE")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A .csv, .tsv or .parquet file. Without it, CSV is printed.",
)
@click.option("--by", multiple=True, metavar="COLUMN", help="Also group by it. Repeatable.")
@click.option("--site", metavar="NAME", help="The site of all rows.")
@click.option("--allow-unknown-sites", is_flag=True, help="Leave out rows whose site has no model.")
@THRESHOLD
@reading_options
def evaluate(
    run_folder: Path,
    files: tuple[Path, ...],
    output: Path | None,
    by: tuple[str, ...],
    site: str | None,
    allow_unknown_sites: bool,
    threshold: float | None,
    **reading: Any,
) -> None:
    """Score a run's model on a FILE that has the target, overall and by site and subgroup.

    It warns of columns that have drifted from the training rows. FILE is read as by
    `fedtab predict`.
    """
    from fedtab.predict.evaluation import evaluate_files

    asked = site, given_options(reading), allow_unknown_sites, threshold, by
    for line in evaluate_files(run_folder, files, output, *asked):
        click.echo(line, err=True)


def _find_studies(names: Sequence[str]) -> list[Path]:
    return [*map(_find_study, names)] or [LOCAL_STUDY if LOCAL_STUDY.exists() else DEFAULT_STUDY]


def _find_study(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    for preset, path in PRESETS.items():
        if name in (preset, f"{preset}.yaml", f"config/{path.name}"):
            return path
    nearby = [str(path) for path in sorted(Path(name).parent.glob("*.y*ml"))]
    raise FedtabError(f"There is no study '{name}'. {suggest(name, [*PRESETS, *nearby])}")


def main() -> None:
    try:
        commands()
    except (FedtabError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
    except MemoryError:
        sys.exit("Error: Out of memory. A table is read whole; try fewer rows or columns.")
