"""Writing small data sets in several ways, and preprocessing them in the working folder."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from fedtab.data.table import read_table
from fedtab.ingest.preprocess import preprocess
from fedtab.study.datasets import resolve_datasets
from tests.studies import clinic, visits

CLEAN = visits().to_csv(index=False)


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def build(**entry):
    dataset = resolve_datasets({"own": entry}, Path())["own"]
    preprocess(dataset.spec(), dataset.own_files, Path("out"), {})
    return read_table(Path("out"))


def load(content=CLEAN, name="visits.csv", **changes):
    write(name, content)
    return build(**clinic(path=name, **changes))


def with_cell(column, value, row=6):
    table = visits().astype(object)
    table.loc[row, column] = value
    return table.to_csv(index=False)


def workbook(title=None, **sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            margin = {"startrow": 2, "startcol": 1} if title else {}
            frame.to_excel(writer, sheet_name=name, index=False, **margin)
            if title:
                writer.sheets[name]["A1"] = title
    return content.getvalue()


def assert_same(table, other):
    assert (table.schema, table.site_names) == (other.schema, other.site_names)
    np.testing.assert_array_equal(table.rows.features, other.rows.features)
    np.testing.assert_array_equal(table.rows.target, other.rows.target)
    np.testing.assert_array_equal(table.site, other.site)
