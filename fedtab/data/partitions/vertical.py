"""`vertical`: every party has every row, but only some columns. The first also has the labels."""

from collections.abc import Sequence

import numpy as np

from fedtab.data.schema import Schema
from fedtab.data.table import PartyColumns
from fedtab.errors import ImpossibleError


def assign_columns(
    schema: Schema, files: Sequence[PartyColumns], clients: int | str, rng: np.random.Generator
) -> list[list[str]]:
    """Name each party's columns: those of its own file, or else an equal share drawn at random."""
    if files:
        if clients not in ("sites", len(files)):
            raise ImpossibleError(
                f"{clients} parties are asked for, but the data set has the files of {len(files)}"
            )
        return [list(file["columns"]) for file in files]
    names = [column.name for column in schema.columns]
    if not isinstance(clients, int):
        raise ImpossibleError("the data set does not have one file per party")
    if clients > len(names):
        raise ImpossibleError(f"{clients} parties are more than the {len(names)} columns")
    shares = np.array_split(rng.permutation(len(names)), clients)
    return [[names[index] for index in np.sort(share)] for share in shares]
