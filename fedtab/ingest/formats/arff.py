"""Weka's ARFF, dense or sparse. A nominal attribute is a column of categories."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import arff
import pandas as pd

from fedtab.ingest.formats import Cells
from fedtab.ingest.formats.text import guess_encoding
from fedtab.ingest.limits import check_size

# The library knows no dates, and cuts the fractions off an attribute that is declared as integer.
_TYPE = r"""(?im)^([ \t]*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+){}\b.*"""


def read(data: bytes, file: str, settings: Mapping[str, Any], wanted: Collection[str]) -> Cells:
    text = data.decode(settings.get("encoding") or guess_encoding(data)).removeprefix("\ufeff")
    for declared, kind in (("date", "string"), ("integer", "numeric")):
        text = re.sub(_TYPE.format(declared), rf"\1{kind}", text)
    width = len(re.findall(r"(?im)^\s*@attribute", text))
    check_size(file, text.count("\n") - width, width)
    try:
        content = arff.loads(text)
    except arff.ArffException as error:
        raise ValueError(str(error)) from error
    names = [name for name, _ in content["attributes"]]
    frame = pd.DataFrame(content["data"], pd.RangeIndex(1, len(content["data"]) + 1), names)
    labels = {
        name: {label: label for label in kind}
        for name, kind in content["attributes"]
        if isinstance(kind, list)
    }
    return Cells(frame, names, labels=labels)
