import json
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from fedtab.cli.main import commands
from fedtab.errors import FedtabError
from fedtab.sites import certificates
from fedtab.sites.invitations import (
    invitation_path,
    invite,
    invited,
    read_invitation,
    revoke,
    wait_seconds,
)
from fedtab.sites.roster import read_credentials, read_roster

ADDRESS = "hub.example.org:8443"


@pytest.fixture
def folder(tmp_path):
    invite(tmp_path / "federation", ["graz", "basel"], ADDRESS)
    return tmp_path / "federation"


def invitation(folder, name):
    return read_invitation(invitation_path(folder, name))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_commands_invite_add_and_revoke(here):
    def fedtab(line):
        return CliRunner().invoke(commands, line.split(), catch_exceptions=False).output

    assert "federation/invitations/graz.invite" in fedtab(f"invite graz basel --address {ADDRESS}")
    assert wait_seconds("federation") == 1800
    fedtab("invite oslo --wait-minutes 0.5")
    fedtab("sites --revoke graz")
    assert (invited("federation"), wait_seconds("federation")) == (["basel", "oslo"], 30)
    oslo = invitation(Path("federation"), "oslo")
    assert (oslo.name, oslo.address) == ("oslo", ADDRESS)


def test_only_the_owner_can_read_the_keys(folder):
    secrets = [path for path, content in contents(folder).items() if b"PRIVATE KEY" in content]
    assert len(secrets) == 5
    assert {path.stat().st_mode & 0o777 for path in secrets} == {0o600}
    assert {path.parent.stat().st_mode & 0o777 for path in secrets} == {0o700}
    assert invitation_path(folder, "graz").read_text().count("BEGIN PRIVATE KEY") == 1
    assert "PRIVATE" not in repr(invitation(folder, "graz"))


@pytest.mark.parametrize(
    ("address", "listen", "bound"),
    [
        (ADDRESS, None, "0.0.0.0:8443"),
        (ADDRESS, "10.0.0.2:9000", "10.0.0.2:9000"),
        ("localhost:1", None, "127.0.0.1:1"),
        ("[::1]:1", None, "[::1]:1"),
    ],
)
def test_the_bound_address_is_apart_from_the_invited_one(tmp_path, address, listen, bound):
    (path,) = invite(tmp_path, ["basel"], address, listen)
    assert (read_invitation(path).address, str(read_roster(tmp_path).listen)) == (address, bound)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        *(({"names": [n]}, "cannot name a site") for n in ("../up", "a b", "", "-x", "ü", "a\n")),
        ({"names": ["x" * 64]}, "up to 63"),
        ({"names": ["Coordinator"]}, "Reserved"),
        ({"names": ["oslo", "Oslo"]}, "named twice"),
        ({"names": ["oslo", "basel"]}, "already invited"),
        ({"names": ["Basel"]}, "only in case"),
        *(({"address": a}, "no address") for a in ("hub", "a:0", "a:70000", "https://a:1")),
        *(({"listen": a}, "no address") for a in ("1.2.3.999:1", "::1:80", "[1]:80")),
        ({"address": "0.0.0.0:8443"}, "No site can dial"),
        *(({"wait_minutes": m}, "above 0") for m in (0, float("nan"), float("inf"))),
    ],
    ids=str,
)
def test_bad_input_gets_one_line_and_changes_nothing(folder, arguments, reason):
    before = contents(folder)
    with pytest.raises(FedtabError, match=reason) as refusal:
        invite(folder, **{"names": ["oslo"]} | arguments)
    assert "\n" not in str(refusal.value)
    assert contents(folder) == before


def test_a_federation_needs_an_address_and_a_folder_of_its_own(tmp_path):
    with pytest.raises(FedtabError, match="give --address"):
        invite(tmp_path / "new", ["basel"])
    with pytest.raises(FedtabError, match="no federation in"):
        invited(tmp_path / "new")
    (tmp_path / "study.yaml").touch()
    with pytest.raises(FedtabError, match="holds other files"):
        invite(tmp_path, ["basel"], ADDRESS)
    assert [path.name for path in tmp_path.iterdir()] == ["study.yaml"]


@pytest.mark.parametrize("name", ["federation.json", "authority.pem"])
def test_a_damaged_file_of_the_federation_is_named(folder, name):
    (folder / name).write_text("{}")
    with pytest.raises(FedtabError, match=f"{name} is missing or damaged"):
        invite(folder, ["oslo"])


def test_a_revoked_name_can_be_invited_anew_and_its_old_certificate_stays_out(folder):
    old = certificates.holder(invitation(folder, "basel").certificate)
    with pytest.raises(FedtabError, match="Did you mean 'basel'"):
        revoke(folder, "basle")
    revoke(folder, "basel")
    invite(folder, ["basel"])
    new = certificates.holder(invitation(folder, "basel").certificate)
    assert read_roster(folder).refusal("basel", new.serial) is None
    assert "revoked" in read_roster(folder).refusal("basel", old.serial)


def test_an_expired_name_can_be_invited_anew(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(certificates, "SITE_LIFE", timedelta(days=-1))
        invite(folder, ["oslo"])
    assert "expired on" in read_roster(folder).refusal("oslo")
    invite(folder, ["oslo"])
    invitation(folder, "oslo").require_current()


def test_a_slow_clock_is_tolerated_and_a_wrong_one_named(folder, monkeypatch):
    starts = certificates.holder(invitation(folder, "basel").certificate).starts
    assert starts < datetime.now(UTC) - timedelta(days=1)
    monkeypatch.setattr(certificates, "BACKDATED", timedelta(days=-1))
    with pytest.raises(FedtabError, match="clock"):
        read_invitation(*invite(folder, ["oslo"])).require_current()


def test_a_new_address_is_written_into_the_earlier_invitations(folder):
    before = invitation(folder, "basel")
    assert len(invite(folder, ["oslo"], "other.example.org:443")) == 3
    assert invitation(folder, "basel") == replace(before, address="other.example.org:443")
    assert read_roster(folder).listen.port == 443


def test_a_file_that_is_no_invitation_is_refused(folder, tmp_path):
    good, other = (json.loads(invitation_path(folder, n).read_text()) for n in ("basel", "graz"))
    foreign = json.loads(invite(tmp_path / "foreign", ["basel"], ADDRESS)[0].read_text())
    for text, reason in [
        ("age,sex\n63,1\n", "is no invitation"),
        ("[]", "is no invitation"),
        (json.dumps(good)[:-200], "is no invitation"),
        (json.dumps(good | {"key": other["key"]}), "is no invitation"),
        (json.dumps(good | {"authority": foreign["authority"]}), "no certificate of a site"),
        (json.dumps(good | {"format_version": 2}), "Upgrade fedtab"),
    ]:
        (tmp_path / "file").write_text(text)
        with pytest.raises(FedtabError, match=reason):
            read_invitation(tmp_path / "file")
    with pytest.raises(FedtabError, match="No such file"):
        read_invitation(tmp_path / "absent")


def test_only_a_site_of_this_federation_can_sign(folder, tmp_path):
    basel, graz = invitation(folder, "basel"), invitation(folder, "graz")
    assert graz.signer(basel.certificate, basel.sign(b"key"), b"key") == "basel"
    for signature in (graz.sign(b"key"), basel.sign(b"other"), b"junk"):
        with pytest.raises(FedtabError, match="in the name of basel"):
            graz.signer(basel.certificate, signature, b"key")
    foreign = read_invitation(*invite(tmp_path / "foreign", ["basel"], ADDRESS))
    own = [read_credentials(folder, role) for role in ("coordinator", "hub", "authority")]
    for signer in (foreign, *own):
        with pytest.raises(FedtabError, match="not that of a site"):
            graz.signer(signer.certificate, signer.sign(b"key"), b"key")
    with pytest.raises(FedtabError, match="not that of a site"):
        graz.signer(b"junk", b"", b"key")


def test_invitations_need_no_grpc_and_the_link_says_how_to_get_it():
    script = """
import sys
sys.modules["grpc"] = sys.modules["pandas"] = None
import fedtab.sites.invitations
print("imported")
import fedtab.sites.transport
"""
    root = Path(__file__).parents[2]
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=root, capture_output=True, text=True
    )
    assert result.stdout == "imported\n"
    assert result.stderr.endswith("pip install 'fedtab[sites]'\n")
