"""`fedtab init --federation`, with the sites' sessions in this process, and `fedtab try-sites`."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import yaml
from click.testing import CliRunner

from fedtab.cli.main import commands
from fedtab.cli.tryout import Terminals, free_port
from fedtab.errors import FedtabError
from fedtab.sites import transport
from fedtab.sites.invitations import invitation_path, invite, read_invitation
from fedtab.sites.site.holdings import OwnFile
from fedtab.sites.site.policy import Policy
from fedtab.sites.site.session import Host, Session
from fedtab.survey.aggregates import survey_at_site

ROWS = 203


def visits(seed, rows=ROWS):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.integers(30, 80, rows),
            "glucose": random.normal(100, 10, rows).round(3),
            "ward": random.choice(["heart", "lung"], rows),
            "sick": random.choice(["yes", "no"], rows),
        }
    )


class Line:
    """Stands in for the link to one site, and keeps its replies."""

    bytes_moved = 0

    def __init__(self, name, table, policy):
        table.to_csv(path := Path(f"{name}-private.csv"), index=False)
        self.terminal, self.replies = [], []
        self.host = Host(
            read_invitation(invitation_path(Path("federation"), name)),
            OwnFile(name, path, {}),
            Path(name),
            lambda: Policy(**policy),
            self.terminal.append,
            lambda *asked: survey_at_site(*asked, say=self.terminal.append),
        )

    def send(self, request):
        self.replies.append(list(Session(self.host).answer(request)))

    def receive(self):
        return self.replies[-1]


@pytest.fixture
def join(here, monkeypatch):
    def join(policy=None, **tables):
        invite(Path("federation"), list(tables), "127.0.0.1:8443")  # never dialled
        lines = {name: Line(name, table, policy or {}) for name, table in tables.items()}
        sessions = contextmanager(lambda _, names, *rest: (yield [lines[name] for name in names]))
        monkeypatch.setattr(transport, "sessions", sessions)
        return lines

    return join


def fedtab(*arguments):
    result = CliRunner().invoke(commands, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def init(*options):
    return fedtab("init", "--federation", "--target", "sick", *options)


def dataset():
    return yaml.safe_load(Path("study.yaml").read_text())["datasets"]["federation"]


def leaves(reply):
    if isinstance(reply, dict):
        return leaves([*reply, *reply.values()])
    return [leaf for part in reply for leaf in leaves(part)] if isinstance(reply, list) else [reply]


def test_no_reply_holds_a_planted_cell_a_hidden_column_or_a_small_count(join):
    table = visits(0).assign(
        note=[f"PLANTED note {row}" for row in range(ROWS)],
        patient_id=[f"PLANTED{row % 20:03}" for row in range(ROWS)],  # each common enough to name
        dose=np.linspace(1, 2, ROWS).astype(object),
        seldom=[7654321.0, 7654322.0, *[None] * (ROWS - 2)],
        grade=[7654323, *[1, 2] * (ROWS // 2)],
        PLANTED_hiv="PLANTED",
    )
    table.loc[:3, "ward"] = "PLANTED ward"
    table.loc[:2, "glucose"] = [987654321.0, -987654321.0, np.nan]
    table.loc[0, "dose"] = "PLANTED typo"
    allowed = {"columns": [name for name in table if name != "PLANTED_hiv"]}
    basel = join(allowed, basel=table, graz=visits(1))["basel"]
    printed = init()
    ((_, reply),) = basel.replies
    assert "PLANTED" not in repr(reply) + printed and "private" not in repr(reply) + printed
    numbers = {leaf for leaf in leaves(reply) if type(leaf) in (int, float)}
    assert max(map(abs, numbers)) == ROWS and "765432" not in repr(reply)
    assert not set(reply["columns"]["glucose"]["levels"]) & set(table["glucose"])
    for column in reply["columns"].values():
        shown = [*column["labels"].values(), column["filled"], ROWS - column["filled"]]
        assert not any(0 < count < 5 for count in shown)
    assert "'dose' at basel has cells that cannot be read as numbers" in printed
    assert "PLANTED typo" in " ".join(basel.terminal)


def test_the_study_can_be_planned_and_rehearsed_and_leaves_nothing_out(join):
    tables = {name: visits(seed) for seed, name in enumerate(["basel", "graz", "oslo"])}
    tables["graz"]["letter"] = [f"Dear colleague, {row}" for row in range(ROWS)]
    for table in tables.values():
        table["patient_id"] = np.arange(ROWS) // 2
    join(**tables)
    assert "Settle" not in init()
    assert dataset() == {
        "federation": "federation",
        "target": "sick",
        "task": "classification",
        "positive": "yes",
        "group_column": "patient_id",
        "drop": ["letter"],
    }
    plan = fedtab("plan")
    assert "gbdt-solo" in plan and "left out" not in plan.lower()
    Path("FOLDER").mkdir()
    for name, table in tables.items():
        table.to_csv(f"FOLDER/{name}.csv", index=False)
    lines = Path("study.yaml").read_text().splitlines()
    rehearsal = "\n".join(f"    {line[4:]}" for line in lines if line.startswith("#   "))
    lines = [rehearsal if "federation: federation" in line else line for line in lines]
    Path("study.yaml").write_text("\n".join(lines))
    assert dataset()["split"] == "per-site" and "to do" in fedtab("plan")


def test_it_shows_where_names_labels_types_and_scales_disagree(join):
    odd = visits(2).rename(columns={"age": "age_years"})
    odd["glucose"] /= 18
    odd["sick"] = odd["sick"].map({"yes": "positive", "no": "negative"})
    odd["ward"] = np.linspace(0, 1, ROWS)
    partly = visits(1)
    partly.loc[:60, "age"] = 0
    join(basel=visits(0), graz=partly, oslo=odd, riga=visits(3).assign(age=0))
    printed = init()
    assert "'age_years' for 'age'" in printed
    assert "'glucose' at oslo is on another scale" in printed
    assert "'ward' at oslo holds numbers, but at" in printed
    assert "'age' at riga is always 0" in printed
    Path("study.yaml").write_text(Path("study.yaml").read_text().replace("  #? ", "  "))
    assert dataset()["positive"] == "yes"
    assert dataset()["sites"]["oslo"] == {
        "rename": {"age_years": "age"},
        "values": {"sick": {"negative": "no", "positive": "yes"}},
    }


def test_grades_at_one_site_and_two_classes_at_another_get_a_suggestion(join):
    join(**{f"s{i}": visits(i).assign(sick=np.arange(ROWS) % n) for i, n in enumerate([4, 4, 2])})
    assert "has only '0' and '1' at s2" in init()
    assert '#? "3": "1"' in Path("study.yaml").read_text()


def test_parties_get_a_short_vertical_study(join):
    table = visits(0).assign(key=np.arange(ROWS) ** 3 + 777_000_000)
    lines = join(
        bank=table[["key", "age", "sick"]], shop=table[["key", "glucose"]].iloc[[0, *range(99)]]
    )
    printed = init("--id-column", "key")
    assert "must add `vertical`" in printed and "repeated in some rows at shop." in printed
    assert "lacks" not in printed and dataset()["id_column"] == "key"
    assert lines["bank"].replies[0][1]["columns"]["key"]["levels"] is None
    assert yaml.safe_load(Path("study.yaml").read_text())["models"]["gbdt"]["rounds"] <= 20
    assert "vertical" in (plan := fedtab("plan")) and "left out" not in plan.lower()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "with --target.\nThe sites offer the columns:\n  'age': number\n"),
        (["--target", "sik"], "no column 'sik'. Did you mean 'sick'"),
        (["--target", "sick", "--id-column", "key"], "no column 'key' at basel, graz"),
        (["--target", "sick", "--id-column", "age"], "Exactly one party must have the target"),
        (["--target", "sick", "--drop", "sick"], "'sick' is the target"),
        (["--target", "glucose", "--task", "classification"], "no classes that are common"),
        (["--target", "sick", "--skip-rows", "1"], "--skip-rows does not go with --federation"),
        (["basel-private.csv"], "--federation takes no table"),
    ],
)
def test_bad_options_are_named(join, options, message):
    join(basel=visits(0), graz=visits(1))
    with pytest.raises(FedtabError, match=message):
        fedtab("init", "--federation", *options)
    assert not Path("study.yaml").exists()


@pytest.mark.parametrize(
    ("policy", "rule"), [({"allow": []}, "allow"), ({"fewest_rows": 500}, "fewest_rows")]
)
def test_a_site_may_refuse(join, policy, rule):
    join(policy, basel=visits(0), graz=visits(1))
    with pytest.raises(FedtabError, match=f"basel: Refused by the rule `{rule}`"):
        init()


def test_a_malformed_reply_is_refused_with_the_name_of_its_site(join):
    graz = join(basel=visits(0), graz=visits(1))["graz"]
    graz.host.survey = lambda *asked: survey_at_site(*asked) | {"rows": -1}
    with pytest.raises(FedtabError, match="A reply from graz was refused"):
        init()


def test_try_sites_leaves_a_used_folder_alone(here):
    Path("notes.txt").touch()
    with pytest.raises(FedtabError, match="is not empty"):
        fedtab("try-sites", ".")


def test_ctrl_c_stops_what_try_sites_has_started(here):
    """The whole command takes minutes, and is not tested."""
    invite(Path("federation"), ["basel"], f"127.0.0.1:{free_port()}")
    with pytest.raises(KeyboardInterrupt), Terminals() as terminals:
        terminals.start(here, "hub", until="listens")
        hub = psutil.Process(int(Path("federation/hub.lock").read_text()))
        raise KeyboardInterrupt
    assert not hub.is_running()
