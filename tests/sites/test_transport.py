import select
import signal
import socket
import threading
import time
from _thread import interrupt_main
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta

import numpy as np
import psutil
import pytest
from click.testing import CliRunner

from fedtab.cli.main import commands
from fedtab.errors import FedtabError
from fedtab.sites import calls, certificates, hub_process, transport
from fedtab.sites.addresses import parse_address
from fedtab.sites.invitations import invite, read_invitation, revoke
from fedtab.sites.transport import attend, connected, grpc, sessions
from tests.sites.link import QUICK_KEEPALIVES, Federation, eventually

NAMES = ["basel", "graz"]
WAIT = 30


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A hub with two sites. Tests that disturb a site invite one of their own."""
    with closing(Federation(tmp_path_factory.mktemp("federation"), NAMES)) as federation:
        federation.sites = [federation.site(name) for name in NAMES]
        federation.hub()
        assert connected(federation.folder, WAIT) == set(NAMES)
        yield federation


@pytest.fixture
def fresh(tmp_path):
    with closing(Federation(tmp_path / "federation", ["basel"])) as federation:
        yield federation


def opened(federation, *names, wait=WAIT, say=print):
    return sessions(federation.folder, names, wait, say)


def ask(connection, request):
    connection.send(request)
    return connection.receive()


def refusal_of(invitation):
    def say(line):
        assert not line.startswith("Connected"), line

    # A site that is not refused would wait for ever, so it gets a Ctrl-C.
    timer = threading.Timer(WAIT, interrupt_main)
    timer.start()
    try:
        with pytest.raises(FedtabError) as refusal:
            attend(invitation, print, say)
    finally:
        timer.cancel()
    assert "\n" not in str(refusal.value)
    return str(refusal.value)


def line_of(federation, name):
    own = federation.invitation(name)
    return closing(transport._Line(parse_address(own.address), own.authority, own.credentials))


def code_of(call):
    with suppress(grpc.RpcError):
        next(call)
        call.cancel()
    return call.code()


def test_sessions_reach_the_named_sites_and_do_not_mix(running):
    def job(number):
        with opened(running, "graz", "basel") as connections:
            assert [ask(each, "name")[0] for each in connections] == ["graz", "basel"]
            return {ask(each, number) for each in connections * 10}

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(job, range(8))) == [{number} for number in range(8)]


def test_sites_open_no_port(running):
    for site in running.sites:
        assert {each.status for each in psutil.Process(site.pid).net_connections()} == {
            psutil.CONN_ESTABLISHED
        }


def test_a_large_message_arrives_in_parts(running):
    content = np.random.default_rng(0).integers(256, size=20 * calls.PART_BYTES + 1, dtype="u1")
    with opened(running, "basel") as (basel,):
        first, second = ask(basel, [content, content[:5]])
    assert np.array_equal(first, content)
    assert np.array_equal(second, content[:5])


def test_a_site_that_does_not_read_fills_no_memory_at_the_hub(running):
    hub = running.hub_process()
    before = hub.memory_info().rss
    with opened(running, "basel") as (basel,):
        basel.send(["compute", 3])
        sending = threading.Thread(target=basel.send, args=(np.zeros(2**28, "u1"),))
        sending.start()
        sending.join(2)
        assert sending.is_alive()
        assert hub.memory_info().rss - before < 2**26
        assert basel.receive() == "done"
        basel._outgoing.cancel()
        sending.join(WAIT)
        assert not sending.is_alive()


def test_a_last_message_arrives_although_its_sender_closes_at_once(running, tmp_path):
    note, content = tmp_path / "note", np.ones(5_000_000, "u1")
    with opened(running, *NAMES) as (basel, graz):
        assert ask(graz, ["last", content]).sum() == len(content)
        with pytest.raises(EOFError):
            graz.receive()
        basel.send(["note", str(note), content])
    eventually(lambda: note.exists() and note.read_text() == "5000000", 5)
    basel.send(np.ones(20 * calls.PART_BYTES, "u1"))
    with pytest.raises(EOFError):
        basel.receive()


def test_a_site_can_neither_call_another_nor_list_them(running):
    with line_of(running, "graz") as line:
        call = line.call(calls.CALL, iter([]), site="basel")
        assert code_of(call) == grpc.StatusCode.PERMISSION_DENIED
        with pytest.raises(grpc.RpcError, match="Only a coordinator"):
            line.who()


def test_a_site_cannot_answer_in_the_name_of_another_even_with_its_ticket(running):
    invite(running.folder, ["turin"])
    with line_of(running, "turin") as turin, line_of(running, "graz") as graz:
        attending = turin.stream(calls.ATTEND, process="test")
        assert attending.opens()
        with closing(transport._Coordinator(running.folder, WAIT)) as coordinator:
            coordinator.present()
            call = coordinator._line.stream(calls.CALL, site="turin")
            ticket = attending._next().decode()
            forged = graz.call(calls.ANSWER, iter([b"forged"]), ticket=ticket, site="turin")
            assert code_of(forged) == grpc.StatusCode.NOT_FOUND
            answer = turin.stream(calls.ANSWER, ticket=ticket)
            assert answer.opens()
            assert call.opens()
            assert not turin.stream(calls.ANSWER, ticket=ticket).opens()


def test_the_hub_admits_nobody_without_a_certificate_of_its_own_authority(running, fresh):
    basel = running.invitation("basel")
    for own in (fresh.invitation("basel").credentials, certificates.Credentials(None, None)):
        with closing(transport._Line(parse_address(basel.address), basel.authority, own)) as line:
            assert code_of(line.call(calls.ATTEND, iter([]))) == grpc.StatusCode.UNAVAILABLE


def test_an_expired_invitation_is_named_at_both_ends(running, monkeypatch):
    monkeypatch.setattr(certificates, "SITE_LIFE", timedelta(days=-1))
    assert "expired on" in refusal_of(read_invitation(*invite(running.folder, ["rome"])))
    with pytest.raises(FedtabError, match="rome expired on"), opened(running, "rome"):
        pass


def test_a_foreign_invitation_is_named(running, fresh):
    foreign = replace(fresh.invitation("basel"), address=f"localhost:{running.port}")
    assert "another federation" in refusal_of(foreign)


def test_a_hub_with_a_certificate_for_another_name_is_named(running):
    by_number = replace(running.invitation("basel"), address=f"127.0.0.1:{running.port}")
    assert "another name than 127.0.0.1" in refusal_of(by_number)


def test_another_release_is_named(running, monkeypatch):
    monkeypatch.setattr(transport, "__version__", "0.0.1")
    assert "but basel runs 0.0.1" in refusal_of(running.invitation("basel"))
    with pytest.raises(FedtabError, match="same release"):
        connected(running.folder, 0)


def test_a_second_process_is_refused_and_the_first_keeps_its_place(running):
    with opened(running, "basel") as (basel,):
        assert "already joined as basel" in refusal_of(running.invitation("basel"))
        assert ask(basel, "name") == ["basel", running.sites[0].pid]


def test_a_killed_site_ends_its_sessions_and_can_start_again(running):
    invite(running.folder, ["oslo"])
    for stop, status in [(signal.SIGKILL, -9), (signal.SIGTERM, 0), (signal.SIGINT, 0)]:
        site = running.site("oslo")
        with opened(running, "oslo") as (oslo,):
            assert ask(oslo, "name") == ["oslo", site.pid]
            site.send_signal(stop)
            with pytest.raises(EOFError):
                oslo.receive()
        assert site.wait(WAIT) == status
        assert site.stdout.read().count("\n") == 1


def test_revoking_ends_open_sessions_and_the_old_invitation_for_good(running):
    old, site = read_invitation(*invite(running.folder, ["bern"])), running.site("bern")
    with opened(running, "bern", "basel") as (bern, basel):
        revoke(running.folder, "bern")
        with pytest.raises(EOFError):
            bern.receive()
        assert ask(basel, 1) == 1
    with pytest.raises(FedtabError, match="bern was revoked"), opened(running, "bern"):
        pass
    assert site.wait(WAIT) == 1
    assert site.stdout.read().endswith("bern was revoked by the coordinator.\n")
    invite(running.folder, ["bern"])
    assert "revoked" in refusal_of(old)


def test_a_missing_site_is_named_while_waiting_and_at_the_deadline(running):
    invite(running.folder, ["lyon"])
    said, start = [], time.monotonic()
    waiting = opened(running, "basel", "lyon", wait=1, say=said.append)
    with pytest.raises(FedtabError, match=r"^lyon did not join within 1 s"), waiting:
        pass
    assert 1 <= time.monotonic() - start < 10
    assert [line.partition(",")[0] for line in said] == ["Waiting for lyon to join"]


def test_the_sites_command_shows_who_is_connected(running, monkeypatch):
    monkeypatch.setattr("fedtab.cli.federation._JOIN_SECONDS", 0)
    invite(running.folder, ["gent", "linz"])
    revoke(running.folder, "linz")
    shown = CliRunner().invoke(commands, ["sites", "--folder", str(running.folder)]).output
    states = dict(line.split()[:2] for line in shown.splitlines())
    assert [states[name] for name in ("basel", "gent", "linz")] == ["connected", "not", "revoked"]


def test_a_second_hub_and_a_busy_port_are_named(running, fresh):
    with pytest.raises(FedtabError, match=f"already runs .* {running.hub_process().pid}"):
        hub_process.run_hub(running.folder, print)
    busy = socket.create_server(("127.0.0.1", fresh.port))
    with busy, pytest.raises(FedtabError, match=f"{fresh.port}: Address already in use"):
        connected(fresh.folder, 0)


def test_a_site_waits_for_the_hub_and_rejoins_a_restarted_one(fresh):
    site = fresh.site("basel")
    assert site.stdout.readline().startswith("Waiting for the hub")
    for _ in range(2):
        with opened(fresh, "basel") as (basel,):
            assert ask(basel, "name") == ["basel", site.pid]
            fresh.hub_process().kill()
            with pytest.raises(EOFError):
                basel.receive()


def test_jobs_share_one_hub_which_ends_after_the_last(tmp_path, monkeypatch):
    monkeypatch.setattr(hub_process, "IDLE_SECONDS", 2)
    # The invited name does not resolve, so the jobs must find the hub without it.
    with closing(Federation(tmp_path, ["basel"], host="hub.invalid")) as federation:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(connected, [tmp_path] * 4, [0] * 4)) == [set()] * 4
        eventually(lambda: not federation.hub_process())
    log = (tmp_path / hub_process.LOG).read_text().splitlines()
    assert [line.split()[4] for line in log] == ["listens", "has"]


def test_a_site_dials_through_a_proxy_and_gets_back_in_after_a_cut(tmp_path):
    def tunnel():
        site, _ = federation.proxy.accept()
        assert site.recv(4096).startswith(f"CONNECT hub.invalid:{federation.port}".encode())
        hub = socket.create_connection(("127.0.0.1", federation.port))
        site.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        while not cut.is_set():
            for ready in select.select([site, hub], [], [], 0.05)[0]:
                (hub if ready is site else site).sendall(ready.recv(2**16))
        site.close()
        return hub  # still open, so the hub believes that the site has not left

    cut = threading.Event()
    with closing(Federation(tmp_path, ["basel"], host="hub.invalid")) as federation:
        federation.proxy.settimeout(WAIT)
        federation.hub()
        site, tunnels = federation.site("basel"), []
        with ThreadPoolExecutor(1) as pool:
            for _ in range(2):
                cut.clear()
                tunnels.append(pool.submit(tunnel))
                try:
                    assert any(line.startswith("Connected") for line in site.stdout)
                    with opened(federation, "basel") as (basel,):
                        assert ask(basel, "name") == ["basel", site.pid]
                finally:
                    cut.set()
                tunnels[-1].result()
        for each in tunnels:
            each.result().close()


def test_keepalives_tell_a_frozen_peer_from_a_busy_one(fresh, monkeypatch):
    for name, seconds in QUICK_KEEPALIVES.items():
        monkeypatch.setattr(calls, name, seconds)
    site, hub = fresh.site("basel", "quick"), fresh.hub("quick")
    with opened(fresh, "basel") as (basel,):
        assert ask(basel, ["compute", 5]) == "done"
        site.send_signal(signal.SIGSTOP)  # to the hub, this is also what a cut link looks like
        successor, start = fresh.site("basel", "quick"), time.monotonic()
        with pytest.raises(EOFError):
            basel.receive()
    with opened(fresh, "basel") as (basel,):
        assert ask(basel, "name") == ["basel", successor.pid]
        hub.send_signal(signal.SIGSTOP)
        with pytest.raises(EOFError):
            basel.receive()
    assert "Connected" in successor.stdout.readline()
    assert "Waiting" in successor.stdout.readline()
    assert time.monotonic() - start < 20


def test_a_frozen_hub_is_named_once_and_awaited(fresh, monkeypatch):
    monkeypatch.setattr(transport, "_HUB_SECONDS", 2)
    fresh.site("basel")
    hub, said = fresh.hub(), []

    def thaw_when_named(line):
        said.append(line)
        if "the hub" in line:
            hub.send_signal(signal.SIGCONT)

    hub.send_signal(signal.SIGSTOP)
    with opened(fresh, "basel", say=thaw_when_named) as (basel,):
        assert ask(basel, "name")[0] == "basel"
    assert [line for line in said if "the hub" in line] == [
        f"Waiting for the hub at 127.0.0.1:{fresh.port}, which does not answer."
    ]
