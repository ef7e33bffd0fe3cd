"""How large a data set may be. docs/reference/limits.md states these limits."""

from collections.abc import Callable

from fedtab.errors import FedtabError

MIN_ROWS = 10
MAX_ROWS = 50_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 2_000_000_000
MAX_SHEET_CELLS = 100_000_000  # from A1 to the last row and column that hold anything
MAX_SPARSE_SHEET_CELLS = 5_000_000  # the same, if less than this share of them is filled:
SPARSE_SHEET_SHARE = 0.01
MAX_LEVELS = 50  # of a subgroup column
MAX_CLASSES = 1000
MAX_FILES = 500  # their names and checksums must fit on a job's command line
MAX_FILE_BYTES = 16 * 10**9  # unpacked
BLOCK_BYTES = 2**24


def check_size(source: str, rows: int, columns: int) -> None:
    check_limit(source, columns, "columns", MAX_COLUMNS)
    check_limit(source, rows, "rows", MAX_ROWS)
    check_limit(source, rows * columns, "cells", MAX_CELLS)


def check_stream(source: str, read: Callable[[int], bytes], has_lines: bool) -> None:
    """Pass through a file without keeping it, and stop as soon as it is past a limit."""
    size = lines = 0
    while len(block := read(BLOCK_BYTES)) == BLOCK_BYTES:
        size, lines = size + len(block), lines + has_lines * block.count(b"\n")
        for count, things, limit in ((size, "bytes", MAX_FILE_BYTES), (lines, "lines", MAX_ROWS)):
            if count > limit:
                raise FedtabError(
                    f"{source} has at least {count:,} {things}; the limit is {limit:,}."
                )


def check_limit(source: str, count: int, things: str, limit: int) -> None:
    if count > limit:
        raise FedtabError(f"{source} has {count:,} {things}; the limit is {limit:,}.")
