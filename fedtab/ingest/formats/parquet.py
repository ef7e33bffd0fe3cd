"""Parquet. Columns keep their types."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fedtab.ingest.formats import Cells
from fedtab.ingest.limits import check_size


def read(data: bytes, file: str, settings: Mapping[str, Any], wanted: Collection[str]) -> Cells:
    stored = pq.ParquetFile(pa.BufferReader(data))
    check_size(file, stored.metadata.num_rows, stored.metadata.num_columns)
    # Floats, which pandas would make of whole numbers with gaps, cannot hold long ids.
    types = {pa.int64(): pd.Int64Dtype()}
    frame = stored.read(use_threads=False).to_pandas(use_threads=False, types_mapper=types.get)
    frame = frame.reset_index(drop=not any(frame.index.names))
    frame.index += 1
    return Cells(frame, [str(name).strip() for name in frame.columns])
