"""How far the cells of a workbook's sheets reach, found before a sheet is loaded.

A sheet is loaded as one rectangle, so a single stray cell can ask for more memory than there is.
That aborts the process, and cannot be caught.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree

from fedtab.errors import FedtabError
from fedtab.ingest.limits import (
    BLOCK_BYTES,
    MAX_SHEET_CELLS,
    MAX_SPARSE_SHEET_CELLS,
    SPARSE_SHEET_SHARE,
    check_limit,
)
from fedtab.ingest.names import name_key

# A cell that only has a style closes at once, and takes no room.
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>(?!</)')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_ROW_RECORD, _FILLED_RECORDS, _SHEET_RECORD = 0, range(2, 12), 156  # of an .xlsb file

Block = tuple[int, int, int]  # of filled cells: its last row, its last column, and their number


def check_extent(data: bytes, file: str, chosen: str | None) -> None:
    """Refuse a workbook with a vast sheet. `chosen` is the one sheet to be read."""
    if not data.startswith(b"PK"):
        return  # an .xls sheet has at most 65,536 rows and 256 columns
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "content.xml" in archive.namelist():  # all of its sheets are loaded at once
                for name, blocks in _ods_sheets(archive):
                    _check(f"The sheet '{name}' of {file}", blocks)
            for name, member in _excel_sheets(archive):
                if chosen is None or name_key(chosen) == name_key(name):
                    scan = _xlsb_blocks if member.endswith(".bin") else _xlsx_blocks
                    _check(f"The sheet '{name}' of {file}", scan(archive, member))
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, EOFError) as error:
        raise ValueError(str(error)) from error


def _check(sheet: str, blocks: Iterable[Block]) -> None:
    lowest = widest = (0, 0)
    filled = 0
    for row, column, count in blocks:
        lowest, widest = max(lowest, (row, column)), max(widest, (column, row))
        filled += count
    extent = lowest[0] * widest[0]
    if extent > MAX_SPARSE_SHEET_CELLS and filled < SPARSE_SHEET_SHARE * extent:
        ends = dict.fromkeys([_address(*lowest), _address(*widest[::-1])])
        raise FedtabError(
            f"{sheet} has a cell far outside its table: it reaches to {' and '.join(ends)}, which "
            f"spans {extent:,} cells, and the limit for a nearly empty sheet is "
            f"{MAX_SPARSE_SHEET_CELLS:,}. Delete the stray cell."
        )
    check_limit(sheet, extent, "cells", MAX_SHEET_CELLS)


def _excel_sheets(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and the member of the archive that holds it."""
    for book, list_sheets in (("workbook.xml", _xlsx_sheets), ("workbook.bin", _xlsb_sheets)):
        if f"xl/{book}" in archive.namelist():
            links = ElementTree.fromstring(archive.read(f"xl/_rels/{book}.rels"))
            targets = {link.get("Id"): link.get("Target", "") for link in links}
            for name, link in list_sheets(archive.read(f"xl/{book}")):
                member = str(PurePosixPath("/xl", targets.get(link, ""))).lstrip("/")
                if member in archive.namelist():
                    yield name, member


def _xlsx_sheets(book: bytes) -> Iterator[tuple[str, str]]:
    for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
        yield sheet.get("name", ""), link


def _xlsx_blocks(archive: zipfile.ZipFile, member: str) -> Iterator[Block]:
    with archive.open(member) as stream:
        rest = b""
        while block := stream.read(BLOCK_BYTES):
            text = rest + block
            rest = text[-200:]  # a tag may be cut in two
            if cells := _FILLED_CELL.findall(text):
                # The last cell of each column, as rows are written from the top.
                for letters, row in dict(cells).items():
                    yield int(row), _column_number(letters), 0
                yield 0, 0, len(cells)


def _xlsb_sheets(book: bytes) -> Iterator[tuple[str, str]]:
    for kind, body in _records(io.BytesIO(book)):
        if kind == _SHEET_RECORD:  # two numbers, then the link and the name, each after its length
            end = 12 + 2 * int.from_bytes(body[8:12], "little")
            yield body[end + 4 :].decode("utf-16-le"), body[12:end].decode("utf-16-le")


def _xlsb_blocks(archive: zipfile.ZipFile, member: str) -> Iterator[Block]:
    row = 0
    with archive.open(member) as stream:
        for kind, body in _records(stream):
            place = int.from_bytes(body[:4], "little") + 1
            if kind == _ROW_RECORD:
                row = place
            elif kind in _FILLED_RECORDS:
                yield row, place, 1


def _records(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """A record has its kind and its size, in seven bits to a byte, and then its body."""
    while (kind := _packed_number(stream)) is not None:
        yield kind, stream.read(_packed_number(stream) or 0)


def _packed_number(stream: IO[bytes]) -> int | None:
    number = 0
    for shift in range(0, 28, 7):
        if not (byte := stream.read(1)):
            return None
        number |= (byte[0] & 127) << shift
        if byte[0] < 128:
            break
    return number


def _ods_sheets(archive: zipfile.ZipFile) -> Iterator[tuple[str, list[Block]]]:
    blocks: list[Block] = []
    row = 0
    with archive.open("content.xml") as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag == f"{_TABLE}table-row":
                height = int(element.get(f"{_TABLE}number-rows-repeated", 1))
                row, column, last, filled = row + height, 0, 0, 0
                for cell in element:
                    width = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                    column += width
                    if cell.get(_VALUE_TYPE):
                        last, filled = column, filled + width
                blocks += [(row, last, filled * height)] * bool(filled)
                element.clear()
            elif element.tag == f"{_TABLE}table":
                yield element.get(f"{_TABLE}name", ""), blocks
                blocks, row = [], 0


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _address(row: int, column: int) -> str:
    letters = ""
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(65 + letter) + letters
    return f"{letters}{row}"
