"""Files of Stata, SPSS and SAS, with their value labels. Gaps that they declare are gaps."""

import io
import re
from collections.abc import Collection, Mapping
from typing import Any

from fedtab.ingest.formats import Cells
from fedtab.ingest.limits import check_size


def read(data: bytes, file: str, settings: Mapping[str, Any], wanted: Collection[str]) -> Cells:
    import pyreadstat  # slow to load

    is_transport = re.match(rb"HEADER RECORD\*{7}LIB", data)
    readers: dict[str, Any] = {
        "stata": pyreadstat.read_dta,
        "spss": pyreadstat.read_sav if data.startswith(b"$FL") else pyreadstat.read_por,
        "sas": pyreadstat.read_xport if is_transport else pyreadstat.read_sas7bdat,
    }
    reader, encoding = readers[settings["format"]], settings.get("encoding")
    options = {"encoding": encoding} if encoding and reader is not pyreadstat.read_por else {}
    try:
        _, about = reader(io.BytesIO(data), metadataonly=True, **options)
        check_size(file, about.number_rows or 0, about.number_columns)
        frame, about = reader(io.BytesIO(data), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(str(error)) from error
    frame.index += 1
    labels = {
        name: {str(code).removesuffix(".0"): label.strip() for code, label in own.items()}
        for name, own in about.variable_value_labels.items()
    }
    return Cells(frame, list(frame.columns), labels=labels)
