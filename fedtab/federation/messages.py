"""What may cross the boundary, and its form as bytes.

A message is a JSON value that may hold arrays of numbers anywhere inside it. It travels as a JSON
header, in which each array is a placeholder, followed by the arrays' bytes. Nothing in it is code.
"""

import json
import zlib
from typing import Any

import numpy as np

Message = Any

_ARRAY = "\0"  # the key of a placeholder, which no name has
_NUMBER_KINDS = "biuf"
_LENGTH_BYTES = 4


def payload_bytes(message: Message) -> int:
    """The size of a message's arrays. The header is framing, and depends on the transport."""
    if isinstance(message, np.ndarray):
        return message.nbytes
    if isinstance(message, dict):
        message = list(message.values())
    return sum(map(payload_bytes, message)) if isinstance(message, list | tuple) else 0


class Connection:
    """One end of a pair of buffered byte streams. bytes_moved: both ways, framing included.

    Headers repeat from round to round, so one compressed stream of them leaves a few bytes of each.
    """

    def __init__(self, incoming: Any, outgoing: Any) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._deflate, self._inflate = zlib.compressobj(), zlib.decompressobj()
        self.bytes_moved = 0

    def send(self, message: Message) -> None:
        arrays = []

        def placeholder(array: object) -> dict[str, list[Any]]:
            if not isinstance(array, np.ndarray) or array.dtype.kind not in _NUMBER_KINDS:
                raise TypeError(f"A message holds JSON values and arrays of numbers, not {array!r}")
            arrays.append(array.ravel().view(np.uint8))
            return {_ARRAY: [array.dtype.str, *array.shape]}

        text = json.dumps(message, default=placeholder, separators=(",", ":"))
        header = self._deflate.compress(text.encode()) + self._deflate.flush(zlib.Z_SYNC_FLUSH)
        for part in (len(header).to_bytes(_LENGTH_BYTES), header, *(a.data for a in arrays)):
            self._outgoing.write(part)
            self.bytes_moved += len(part)
        self._outgoing.flush()

    def receive(self) -> Message:
        """Raise EOFError if the other end is gone."""
        length = int.from_bytes(self._read("u1", _LENGTH_BYTES).tobytes())
        text = self._inflate.decompress(self._read("u1", length).tobytes())
        # JSON finishes its objects in the order in which they were written.
        return json.loads(text, object_hook=lambda o: self._read(*o[_ARRAY]) if _ARRAY in o else o)

    def _read(self, dtype: str, *shape: int) -> np.ndarray:
        if np.dtype(dtype).kind not in _NUMBER_KINDS:
            raise TypeError(f"A message holds arrays of numbers, not of {dtype}")
        array = np.empty(shape, dtype)
        if self._incoming.readinto(array.ravel().view(np.uint8)) != array.nbytes:
            raise EOFError
        self.bytes_moved += array.nbytes
        return array
