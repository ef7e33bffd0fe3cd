"""The commands that turn a chosen run into a model to deploy."""

from importlib.util import find_spec
from pathlib import Path

import click

from fedtab.errors import FedtabError

RUN_FOLDER = click.argument("run_folder", type=click.Path(path_type=Path))


@click.command()
@RUN_FOLDER
@click.option("-o", "--output", required=True, type=Path, help="A new folder for the model.")
@click.option(
    "--algorithm",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The file of the run's algorithm, if it is your own.",
)
@click.option("--federation", default="federation", type=Path, help="Its folder, for real sites.")
def refit(run_folder: Path, output: Path, algorithm: Path | None, federation: Path) -> None:
    """Train a run's settings again on all rows, the validation and test rows too.

    RUN_FOLDER is a run's folder under results/STUDY/runs/. The new folder takes its place for
    predict, evaluate and export.
    """
    from fedtab.predict.refit import refit

    click.echo("\n".join(refit(run_folder, output, federation, algorithm)))


@click.command()
@RUN_FOLDER
@click.option("--format", type=click.Choice(["onnx"]), default="onnx", expose_value=False)
@click.option("-o", "--output", required=True, type=Path, help="The .onnx file to write.")
def export(run_folder: Path, output: Path) -> None:
    """Write a run's model, with its preprocessing, as a file that runs without fedtab."""
    if not all(map(find_spec, ("onnx", "onnxscript"))):
        raise FedtabError("Exporting needs two more libraries. Install the extra fedtab[export].")
    from fedtab.export.exporting import export

    click.echo("\n".join(export(run_folder, output)))
