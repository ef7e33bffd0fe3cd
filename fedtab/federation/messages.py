"""What may cross the boundary, and its form as bytes.

A message is a JSON value that may hold arrays of numbers anywhere inside it. It travels as a JSON
header, in which each array is a placeholder, followed by the arrays' bytes. Nothing in it is code.
"""

import json
import zlib
from typing import Any

import numpy as np

from fedtab.errors import FedtabError

Message = Any

MOST_BYTES = 2**31  # of all arrays in one message
MOST_HEADER_BYTES = 2**26  # both before and after its expansion

_ARRAY = "\0"  # the key of a placeholder, which no name has
_NUMBER_KINDS = "biuf"
_LENGTH_BYTES = 4
# Looked up and not parsed, so that NumPy never interprets text from the other end.
_DTYPES = {
    dtype.str: dtype
    for code in np.typecodes["All"]
    for dtype in (np.dtype(code).newbyteorder(order) for order in ("<", ">"))
    if dtype.kind in _NUMBER_KINDS
}


class MalformedError(FedtabError):
    """The other end sent something that is no message, or one that is too large."""


def payload_bytes(message: Message) -> int:
    """The size of a message's arrays. The header is framing, and depends on the transport."""
    if isinstance(message, np.ndarray):
        return message.nbytes
    if isinstance(message, dict):
        message = list(message.values())
    return sum(map(payload_bytes, message)) if isinstance(message, (list, tuple)) else 0


class Connection:
    """One end of a pair of buffered byte streams. bytes_moved: both ways, framing included.

    Headers repeat from round to round, so one compressed stream of them leaves a few bytes of each.
    most_bytes: the largest total of arrays that one received message may hold.
    """

    def __init__(self, incoming: Any, outgoing: Any, most_bytes: int = MOST_BYTES) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._deflate, self._inflate = zlib.compressobj(), zlib.decompressobj()
        self.most_bytes = self._room = most_bytes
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
        """Raise EOFError if the other end is gone, and MalformedError if it sent no message.

        Sizes are checked before anything is allocated. After an error the connection is useless.
        """
        self._room = self.most_bytes
        length = int.from_bytes(self._fill(np.empty(_LENGTH_BYTES, np.uint8)).tobytes())
        if length > MOST_HEADER_BYTES:
            raise _oversized("header", MOST_HEADER_BYTES)
        header = self._fill(np.empty(length, np.uint8)).tobytes()
        try:
            text = self._inflate.decompress(header, MOST_HEADER_BYTES + 1)
            if len(text) > MOST_HEADER_BYTES:
                raise _oversized("header", MOST_HEADER_BYTES)
            # JSON finishes its objects in the order in which they were written.
            return json.loads(text, object_hook=lambda o: self._array(o) if _ARRAY in o else o)
        except (zlib.error, ValueError, RecursionError):
            raise MalformedError("A message has a header that cannot be read.") from None

    def _array(self, placeholder: dict[str, Any]) -> np.ndarray:
        stated = placeholder[_ARRAY]
        if not (
            type(stated) is list and stated and type(stated[0]) is str and stated[0] in _DTYPES
        ):
            raise MalformedError("A message holds something else than arrays of numbers.")
        dtype, shape = _DTYPES[stated[0]], stated[1:]
        size = dtype.itemsize
        for side in shape:
            if type(side) is not int or side < 0:
                raise MalformedError("A message holds an array of an impossible shape.")
            size *= side or 1  # an empty array with huge sides would burst whoever sums over it
            if size > self._room:
                raise _oversized("content", self.most_bytes)
        try:
            array = np.empty(shape, dtype)
        except MemoryError:
            raise MalformedError(f"A message's array of {size:,} bytes exceeds memory.") from None
        self._room -= array.nbytes
        return self._fill(array)

    def _fill(self, array: np.ndarray) -> np.ndarray:
        if self._incoming.readinto(array.ravel().view(np.uint8)) != array.nbytes:
            raise EOFError
        self.bytes_moved += array.nbytes
        return array


def _oversized(part: str, most: int) -> MalformedError:
    return MalformedError(f"A message's {part} is larger than the {most:,} bytes allowed.")
