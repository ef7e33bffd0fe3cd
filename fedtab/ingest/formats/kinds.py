"""What kind of file some bytes are, whatever the file's name says."""

import re
from pathlib import PurePath

from fedtab.errors import FedtabError
from fedtab.ingest.names import format_of

_WORKBOOK_STARTS = (b"PK", b"\xd0\xcf")  # a zip archive, and the older compound file
_TEXT_START = rb"(\xef\xbb\xbf)?\s*"
_FORMATS = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "stata": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00",
    "spss": rb"\$FL[23]@",
    "sas": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",
    "arff": _TEXT_START + rb"(%[^\n]*\n\s*)*(?i:@relation)\s",
    "excel": rb"PK.{28}mimetypeapplication/vnd.oasis.opendocument.spreadsheet",
    "libsvm": rb"[-+]?[\d.]+( +\d+:[-+\d.eE]+)+ *\r?\n",
}
_OTHERS = {
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "an SQLite database": rb"SQLite format 3",
    "an Access database": rb"\x00\x01\x00\x00Standard (Jet|ACE)",
    "an R data file": rb"RD[AX][23]\n|X\n\x00\x00\x00[\x02\x03]",
    "an HDF5 file": rb"\x89HDF",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an Arrow or Feather file": rb"ARROW1\x00|FEA1\x00",
    "a packed file": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd",
    "a tar archive": rb".{257}ustar[\x00 ][0 ]",
    "a Word document": rb"PK\x03\x04.*word/document\.xml",
    "a zip archive": rb"PK\x03\x04",
    "an older Office document": rb"\xd0\xcf\x11\xe0",
    "a web page": _TEXT_START + rb"(?i:<!doctype html|<html[\s>]|<table[\s>])",
    "an XML file": _TEXT_START + rb"<\?xml",
    "a JSON file": _TEXT_START + rb'(\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*\[',
}


def kind_of(path: PurePath, data: bytes) -> str:
    """The format to read `data` in. A file that is in none of them is refused by its kind."""
    named = format_of(path)
    if named == "excel" and data.startswith(_WORKBOOK_STARTS):
        return "excel"
    start = data[: 2**20]
    if found := _first_match(_FORMATS, start):
        return found
    if start.startswith(b"PK") and b"xl/workbook." in data:
        return "excel"
    if other := _first_match(_OTHERS, start):
        raise FedtabError(
            f"{path} cannot be read as a table: it is {other}. Save or unpack the table in it as "
            "CSV, Excel, Parquet, Stata, SPSS, SAS or ARFF."
        )
    # Many programs export text under Excel's ending.
    return "text" if named in (None, "excel") else str(named)


def _first_match(patterns: dict[str, bytes], start: bytes) -> str | None:
    return next((kind for kind, mark in patterns.items() if re.match(mark, start, re.S)), None)
