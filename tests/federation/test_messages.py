import io
import json
import zlib

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from fedtab.federation.messages import Connection, MalformedError, payload_bytes
from tests.federation.cases import arrays_in
from tests.federations import Pipe

dtypes = st.one_of(
    npst.boolean_dtypes(),
    npst.integer_dtypes(),
    npst.unsigned_integer_dtypes(),
    npst.floating_dtypes(),
)
whole_arrays = npst.arrays(dtypes, npst.array_shapes(min_dims=0, min_side=0, max_side=3))
arrays = whole_arrays | whole_arrays.map(lambda a: a.T[::-2] if a.ndim else a)
plain = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
names = st.text().filter(lambda name: name != "\0")
messages = st.recursive(
    arrays | plain, lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=8
)


def exactly(message):
    if isinstance(message, np.ndarray):
        return message.dtype.str, message.shape, message.tobytes()
    if isinstance(message, dict):
        return {name: exactly(value) for name, value in message.items()}
    return list(map(exactly, message)) if isinstance(message, list) else repr(message)


def both_ends():
    pipe = Pipe()
    return Connection(None, pipe), Connection(pipe, None), pipe


@settings(max_examples=100)
@given(st.lists(messages, max_size=3))
@example([np.arange(6).reshape(2, 3).T, np.arange(6)[::-2], np.array(1.5), np.empty((2, 0))])
def test_messages_arrive_exactly_and_in_order(sent):
    sender, receiver, pipe = both_ends()
    for message in sent:
        sender.send(message)
    received = [receiver.receive() for _ in sent]
    assert exactly(received) == exactly(sent)
    assert all(a.flags.writeable and a.flags.c_contiguous for a in arrays_in(received))
    assert sender.bytes_moved == receiver.bytes_moved == len(pipe.getvalue())


def test_the_payload_is_the_arrays_at_any_depth():
    assert payload_bytes([1, "text", {"a": (np.zeros(3), [np.zeros(5, np.uint8)])}, None]) == 29


def test_a_repeated_header_takes_few_bytes():
    sender, _, _ = both_ends()
    message = ["sum", "an operation with a rather long name", [np.zeros((10, 2))], None]
    sender.send(message)
    first = sender.bytes_moved
    sender.send(message)
    assert 160 < sender.bytes_moved - first < 160 + 20


@pytest.mark.parametrize(
    "value",
    [
        *(np.array([None]), np.array(["text"]), np.array([1j]), np.zeros(1, "i4,f4")),
        *(np.zeros(1, "datetime64[s]"), np.int64(1), b"bytes", {1}, print, Exception()),
    ],
    ids=repr,
)
def test_anything_else_is_refused_before_a_byte_is_written(value):
    sender, receiver, pipe = both_ends()
    with pytest.raises(TypeError, match="JSON values and arrays of numbers"):
        sender.send([np.ones(2), value])
    assert not pipe.getvalue()
    sender.send("next")
    assert receiver.receive() == "next"


@pytest.mark.parametrize("dtype", ["|O", "<U2", "|V8", "O,i4"])
def test_a_header_that_names_another_kind_of_array_is_refused(dtype):
    header = zlib.compress(json.dumps({"\0": [dtype, 1]}).encode())
    incoming = io.BytesIO(len(header).to_bytes(4) + header + bytes(16))
    with pytest.raises(MalformedError, match="arrays of numbers"):
        Connection(incoming, None).receive()


def framed(text):
    header = zlib.compress(text.encode())
    return len(header).to_bytes(4) + header


def naming(*arrays):
    return framed(json.dumps([{"\0": array} for array in arrays])) + bytes(1000)


MALFORMED = {
    "not compressed": (b"\0\0\0\4text", "cannot be read"),
    "empty header": (bytes(4), "cannot be read"),
    "not JSON": (framed("[1,"), "cannot be read"),
    "deep": (framed("[" * 4000), "cannot be read"),
    "long header": (b"\xff" * 4, "header is larger"),
    "expanding header": (framed(" " * 5000 + "1"), "header is larger"),
    "no list": (naming("<f8"), "arrays of numbers"),
    "no dtype": (naming([]), "arrays of numbers"),
    "structure": (naming([[["a", "<f8"]], 1]), "arrays of numbers"),
    "negative side": (naming(["<f8", -1]), "impossible shape"),
    "fractional side": (naming(["<f8", 1.5]), "impossible shape"),
    "too many sides": (naming(["<f8", *[1] * 100]), "cannot be read"),
    "large array": (naming(["<f8", 101]), "larger than the 800 bytes"),
    "large total": (naming(["<f8", 60], ["<f8", 60]), "larger than the 800 bytes"),
    "empty but huge": (naming(["<f8", 0, 10**12]), "larger than the 800 bytes"),
}


@pytest.mark.parametrize(("sent", "reason"), MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_or_oversized_message_is_refused(sent, reason, monkeypatch):
    monkeypatch.setattr("fedtab.federation.messages.MOST_HEADER_BYTES", 4096)
    with pytest.raises(MalformedError, match=reason):
        Connection(io.BytesIO(sent), None, most_bytes=800).receive()


def test_the_limit_holds_for_each_message_by_itself():
    sender, receiver, _ = both_ends()
    receiver.most_bytes = 800
    for _ in range(2):
        sender.send(np.zeros(100))
        assert receiver.receive().nbytes == 800


def test_a_message_cut_off_anywhere_is_the_end_of_the_connection():
    sender, _, pipe = both_ends()
    sender.send([np.arange(2), np.ones(1)])
    for length in range(sender.bytes_moved):
        with pytest.raises(EOFError):
            Connection(io.BytesIO(pipe.getvalue()[:length]), None).receive()
