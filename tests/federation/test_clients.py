import numpy as np
import pytest

from fedtab.errors import DivergedError, FedtabError, ImpossibleError
from fedtab.federation.clients import Traffic
from tests.federation.cases import holding

each_way = pytest.mark.parametrize("remote", [False, True])
TERMS = np.arange(12.0).reshape(4, 3)
PAIR = np.zeros(2)  # 16 bytes


def counts(clients):
    traffic = clients.traffic
    return traffic.bytes_down, traffic.bytes_up, traffic.messages, traffic.round_trips


@each_way
def test_arrays_that_go_the_same_way_are_one_message(remote):
    clients, _, _ = holding(TERMS, remote)
    for _ in range(3):
        clients.tell("note", PAIR)
        clients.tell("note", PAIR)
        np.testing.assert_array_equal(clients.sum("terms", np.array(2.0)), 2 * TERMS.sum(axis=0))
    assert counts(clients) == (3 * 4 * (16 + 16 + 8), 3 * 4 * 24, 3 * 2 * 4, 3)


@each_way
def test_only_the_clients_that_are_asked_answer_and_count(remote):
    clients, _, _ = holding(TERMS, remote)
    replies = clients.gather("echo", PAIR, to={1: [np.ones(1)], 3: []})
    np.testing.assert_equal(replies, [[1, PAIR, np.ones(1)], [3, PAIR]])
    assert counts(clients) == (40, 40, 4, 1)
    assert clients.gather("echo", PAIR, to=[]) == []
    clients.tell("note", PAIR, to=[])
    assert counts(clients) == (40, 40, 4, 1)


@each_way
def test_the_host_of_the_server_does_not_count(remote):
    clients, _, _ = holding(TERMS, remote)
    clients.host = 0
    clients.tell("note", PAIR, to=[0])
    clients.gather("echo", PAIR, to=[0])
    clients.sum("terms", 1, [0], to=[0])
    assert clients.traffic == Traffic()
    clients.gather("echo", PAIR)
    assert counts(clients) == (3 * 16, 3 * 16, 6, 1)


@each_way
def test_uncounted_calls_leave_no_trace_even_if_they_fail(remote):
    clients, _, _ = holding(TERMS, remote)
    with pytest.raises(DivergedError), clients.uncounted():
        clients.sum("terms")
        clients.gather("fail", 0, "diverged")
    assert clients.traffic == Traffic()


@each_way
@pytest.mark.parametrize("is_masked", [False, True])
def test_a_sum_fills_the_array_that_it_is_given(remote, is_masked):
    out = np.zeros(3)
    assert holding(TERMS, remote, is_masked)[0].sum("terms", out=out) is out
    np.testing.assert_array_equal(out, TERMS.sum(axis=0))


@each_way
def test_floats_are_added_in_the_clients_order(remote):
    assert holding(np.array([[1.0], [1e16], [-1e16], [3.0]]), remote)[0].sum("terms") == [3]


def test_what_is_told_travels_with_the_next_request_as_it_was_then():
    clients, parts, wires = holding(TERMS, remote=True)
    note = np.zeros(1)
    clients.tell("note", note)
    note += 1
    clients.tell("note", note, to=[1])
    assert not any(wire.bytes_moved for wire in wires)
    for _ in range(2):
        clients.gather("echo", to=[0, 1])
    assert [np.ravel(part.notes).tolist() for part in parts] == [[0], [0, 1], [], []]
    kinds = [[call[0] for call in request] for request, _ in wires[1].log]
    assert kinds == [["tell", "tell", "gather"], ["gather"]]


def test_wire_bytes_are_all_that_moved_and_a_told_array_counts_once():
    clients, _, wires = holding(TERMS, remote=True)
    clients.tell("note", np.zeros(100))
    clients.sum("terms")
    assert clients.traffic.wire_bytes == sum(wire.bytes_moved for wire in wires)
    before = clients.traffic.wire_bytes
    clients.tell("note", np.zeros(100))
    with clients.uncounted():
        clients.sum("terms")
    assert clients.traffic.wire_bytes - before == 4 * 800


@each_way
@pytest.mark.parametrize(
    ("kind", "error"),
    [("diverged", DivergedError), ("impossible", ImpossibleError), ("refused", FedtabError)],
)
def test_a_clients_error_reaches_the_server_and_the_next_call_is_in_step(remote, kind, error):
    clients, _, _ = holding(TERMS, remote)
    with pytest.raises(error, match=r"^client 1 failed$"):
        clients.gather("fail", 1, kind)
    assert clients.gather("echo") == [[0], [1], [2], [3]]


@each_way
@pytest.mark.parametrize(
    ("way", "operation"),
    [
        *((way, name) for way in ("tell", "sum", "gather") for name in ("absent", "state")),
        *(("tell", name) for name in ("terms", "echo", "everything")),
        *(("sum", name) for name in ("note", "echo", "everything")),
        *(("gather", name) for name in ("note", "terms", "everything", "public_key")),
    ],
)
def test_an_operation_that_is_not_listed_for_this_call_is_refused(remote, way, operation):
    clients, _, _ = holding(TERMS, remote)
    with pytest.raises(FedtabError, match=f"no operation `{operation}`"):
        getattr(clients, way)(operation)
        clients.gather("echo")


def test_only_a_simulation_can_peek():
    simulated, (remote, _, wires) = holding(TERMS)[0], holding(TERMS, remote=True)
    assert simulated.peek("everything") is TERMS
    assert simulated.traffic == Traffic()
    with pytest.raises(FedtabError, match="no operation `terms`"):
        simulated.peek("terms")
    with pytest.raises(ImpossibleError, match="`everything` needs the rows of all clients"):
        remote.peek("everything")
    assert not any(wire.bytes_moved for wire in wires)
