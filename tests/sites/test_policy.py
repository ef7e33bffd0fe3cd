"""What a site refuses, and what the coordinator refuses of a site."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from fedtab.errors import FedtabError
from fedtab.runs.arrays import read_arrays
from fedtab.sites.site.policy import Ledger, Policy, write_default_policy
from tests.sites.federation import Federation, hospitals, leaves, parties

pytestmark = pytest.mark.usefixtures("here")
GBDT, MLP = {"rounds": 2, "depth": 2}, {"type": "mlp", "rounds": 2}
UNMASKED = {"secure_aggregation": False}
PRIVATE = {**GBDT, "epsilon": 1, "bounds": {"age": [0, 100], "dose": [0, 10]}}


def test_the_commented_policy_holds_the_defaults():
    write_default_policy(Path("policy.yaml"), allow=["vertical"])
    written = yaml.safe_load(Path("policy.yaml").read_text())
    assert set(written) == set(Policy.model_fields)
    assert Policy(**written) == Policy(allow=[*Policy().allow, "vertical"])


@pytest.mark.parametrize(
    ("rule", "policy", "model", "lenient"),
    [
        ("columns", {"columns": ["age"]}, GBDT, {}),
        ("allow", {}, {**GBDT, "algorithm": "bagging"}, {"allow": ["models"]}),
        ("allow", {"allow": ["models"]}, {**MLP, "algorithm": "adcol"}, {"allow": ["rows"]}),
        ("allow", {}, {**GBDT, "epsilon": 1}, {"allow": ["rows"]}),
        ("masks", {}, GBDT | UNMASKED, {"masks": "optional"}),
        ("masks", {}, {**MLP, "participation": 0.67}, {"masks": "optional"}),
        (
            "fewest_rows",
            {"masks": "optional", "fewest_rows": 15},
            GBDT | UNMASKED,
            {"masks": "optional"},
        ),
        ("epsilon_budget", {"epsilon_budget": 9}, GBDT, {}),
        ("epsilon_budget", {"epsilon_budget": 0.5}, PRIVATE, {"epsilon_budget": 1}),
    ],
)
def test_a_refusal_names_its_rule_at_both_ends(monkeypatch, rule, policy, model, lenient):
    federation = Federation(monkeypatch, hospitals(), **lenient)
    federation.policies["graz"] = Policy(**policy)
    refusal = f"Refused by the rule `{rule}` of the site's policy.yaml"
    with pytest.raises(FedtabError, match=f"^graz: {refusal}"):
        federation.train(model)
    assert federation.said["graz"][-1].startswith(refusal)
    federation.policies["graz"] = Policy(**lenient)
    assert federation.train(model)[0].status == "ok"


def test_two_sites_need_no_masks_unless_a_policy_insists(monkeypatch):
    federation = Federation(monkeypatch, hospitals(["basel", "graz"]))
    assert "secure_aggregation" not in federation.train(GBDT)[0].settings
    federation.policies["graz"] = Policy(masks="always")
    with pytest.raises(FedtabError, match="rule `masks`"):
        federation.train({**GBDT, "secure_aggregation": True})


def test_parties_must_opt_in_and_a_short_key_counts_as_none(monkeypatch):
    federation = Federation(monkeypatch, parties(130))
    with pytest.raises(FedtabError, match=r"rule `allow`.* needs 'vertical'"):
        federation.train(GBDT, id_column="id")
    federation.policies = dict.fromkeys(federation.hosts, Policy(allow=["vertical"]))
    for weak in ({"encryption": None}, {"encryption": "paillier", "key_bits": 256}):
        with pytest.raises(FedtabError, match=r"^clinic: .* sending gradients .* needs 'rows'"):
            federation.train(GBDT | weak, id_column="id")


def test_a_column_that_is_not_allowed_is_neither_used_nor_named(monkeypatch):
    frames = {name: frame.assign(hiv_status=frame.age % 2) for name, frame in hospitals().items()}
    federation = Federation(monkeypatch, frames, columns=["age", "Dose", "outcome"])
    assert federation.train(GBDT)[0].data.features == 2
    assert not [leaf for leaf in leaves(federation.messages) if "hiv" in str(leaf)]
    with pytest.raises(FedtabError, match="rule `columns`"):
        federation.train(GBDT, rename={"hiv_status": "weight"})


def test_own_scores_and_small_counts_are_withheld(monkeypatch):
    frames = hospitals()
    frames["oslo"]["outcome"] = ["home"] * 3 + ["stay"] * 147
    federation = Federation(monkeypatch, frames)
    federation.policies["graz"] = Policy(allow=[])
    record = federation.train(GBDT)[0]
    assert ["accuracy" in own for own in record.client_scores] == [True, False, True]
    assert any("graz keeps its own scores" in warning for warning in record.details["warnings"])
    assert "accuracy" in json.loads(Path("graz/runs/live/t/m/0/scores.json").read_text())
    assert record.data.client_counts[2][0] == 0 < record.data.client_counts[2][1]


def test_the_ledger_adds_up_runs_whose_noise_is_not_the_seeds(monkeypatch):
    federation = Federation(monkeypatch, hospitals(), epsilon_budget=2.5)
    first, second = (read_arrays(federation.train(PRIVATE)[1] / "model.npz") for _ in range(2))
    np.testing.assert_equal(first["tree_columns"], second["tree_columns"])
    assert (first["tree_values"] != second["tree_values"]).all()
    assert Ledger(Path("oslo")).spent() == 2
    with pytest.raises(FedtabError, match=r"2 of 2\.5 is spent, and this needs 1"):
        federation.train(PRIVATE)
    Path("oslo/ledger.json").write_text("")
    with pytest.raises(FedtabError, match=r"ledger\.json is damaged\. Restore"):
        Ledger(Path("oslo")).spent()


def test_the_audit_log_lists_every_request_with_the_size_of_its_reply(monkeypatch):
    host = Federation(monkeypatch, hospitals()).hosts["basel"]
    requests = [{"call": "checksum", "arguments": []}, {"call": "_answer", "arguments": [0]}, 7]
    link = SimpleNamespace(bytes_moved=0)

    def receive():
        if not requests:
            raise EOFError
        return requests.pop(0)

    link.receive, link.send = receive, lambda _: setattr(link, "bytes_moved", link.bytes_moved + 11)
    host.serve(link)
    lines = [json.loads(line) for line in Path("basel/audit.jsonl").read_text().splitlines()]
    assert [(line["calls"], line["reply_bytes"]) for line in lines] == [
        (["checksum"], 11),
        (["_answer"], 11),
        ([], 11),
    ]
    assert [line.get("refusal") for line in lines] == [None, *["It knows no such request."] * 2]


def test_a_site_runs_only_its_own_copy_of_an_algorithm(monkeypatch):
    source = "from fedtab.algorithm import Algorithm\nclass Own(Algorithm): pass\n"
    Path("own.py").write_text(source)
    Path("copy.py").write_text(source + "raise SystemExit\n")
    federation, model = Federation(monkeypatch, hospitals()), {**MLP, "algorithm": "own.py:Own"}
    for host in federation.hosts.values():
        host.algorithms = [Path("copy.py")]
    with pytest.raises(
        FedtabError, match=r"basel: It runs no code from the coordinator.*--algorithm"
    ):
        federation.train(model)
    Path("copy.py").write_text(source)
    assert federation.train(model)[0].status == "ok"


@pytest.mark.parametrize("change", [{"work": "os:getcwd"}, {"run": "../../outside"}])
def test_an_assignment_names_no_code_and_no_path(monkeypatch, change):
    federation = Federation(monkeypatch, hospitals())

    def alter(name, request):
        if isinstance(request, dict) and request["call"] == "assign":
            request["arguments"][0] |= change
        return request

    federation.on_request = alter
    with pytest.raises(FedtabError, match=r"^basel: "):
        federation.train(GBDT)
    assert not Path("outside").exists()


@pytest.mark.parametrize("fault", ["another key", "another order"])
def test_a_mask_key_that_is_not_the_sites_own_is_refused(monkeypatch, fault):
    federation = Federation(monkeypatch, hospitals())

    def alter(name, request):
        for call in request if isinstance(request, list) and name == "basel" else ():
            if call[1] == "use_keys" and fault == "another key":
                call[2][0][1][0][0] ^= 1
            elif call[1] == "use_keys":
                call[2][0][1] = call[2][0][2]
        return request

    federation.on_request = alter
    with pytest.raises(
        FedtabError, match=r"basel: .*(graz is not that site's|not those of the study)"
    ):
        federation.train(GBDT)


@pytest.mark.parametrize(
    ("operation", "altered"),
    [
        ("sum_histograms", lambda reply: [None, [reply[1][0][1:], reply[1][1]]]),
        ("count_classes", lambda reply: [None, "many"]),
        ("count_classes", lambda reply: 5),
        ("own_scores", lambda reply: [None, {"accuracy": float("nan")}]),
        ("describe", lambda reply: [None, {**reply[1], "columns": 3}]),
    ],
)
def test_a_malformed_reply_is_refused_with_its_sites_name(monkeypatch, operation, altered):
    federation = Federation(monkeypatch, hospitals())

    def alter(name, request, reply):
        called = request["call"] if isinstance(request, dict) else request[-1][1]
        return altered(reply) if (name, called) == ("basel", operation) else reply

    federation.on_reply = alter
    with pytest.raises(FedtabError, match=r"^A reply from basel was refused"):
        federation.train(GBDT)


def test_a_reply_that_is_not_finite_ends_the_run_with_its_sites_name(monkeypatch):
    federation = Federation(monkeypatch, hospitals(["basel", "graz"]))

    def alter(name, request, reply):
        if (
            name == "graz"
            and isinstance(request, list)
            and request[-1][1:3] == ["train_and_sum", [2]]
        ):
            reply[1][0] = np.inf
        return reply

    federation.on_reply = alter
    record = federation.train(MLP)[0]
    assert record.reason == "diverged by round 2: a reply from graz is not finite"
