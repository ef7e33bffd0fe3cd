"""Later rows, new sites, weights and subgroups at real sites, against a rehearsal of them."""

import numpy as np
import pandas as pd
import pytest

from fedtab.errors import FedtabError
from fedtab.report.statistics.intervals import client_gain, score
from fedtab.sites.site.policy import Policy
from tests.sites.federation import Federation, hospitals, leaves, parties

pytestmark = pytest.mark.usefixtures("here")
MODEL = {"rounds": 2, "depth": 2}
LATER = {"split": "time", "time_column": "seen"}
DAYS = {"target": "days", "task": "regression", "drop": ["outcome"]}


def dated(frames):
    """The sites open one after the other, so their own latest fifths would differ."""
    for place, frame in enumerate(frames.values()):
        rng = np.random.default_rng(place)
        seconds = rng.integers(place * 200 * 86_400, 1000 * 86_400, len(frame))
        frame["seen"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, unit="s")
        frame["w"] = rng.integers(0, 9, len(frame)) / 2
    return frames


def assert_same_parts(live, rehearsed):
    assert live.data == type(live.data)(
        **vars(rehearsed.data)
        | {key: getattr(live.data, key) for key in ("checksum", "groups", "client_counts")}
    )
    assert live.parts_by_name.keys() == rehearsed.parts_by_name.keys()
    for part, other in zip(live.parts, rehearsed.parts, strict=True):
        assert (part.rows, part.blocks) == (other.rows, other.blocks)
        assert part.scores == pytest.approx(other.scores)
        assert part.shifts.keys() == other.shifts.keys()
        for metric, shifts in part.shifts.items():
            assert shifts == pytest.approx(other.shifts[metric], rel=1e-3, abs=1e-9)


def test_later_rows_score_as_in_a_rehearsal_and_no_date_leaves(monkeypatch):
    frames = dated(hospitals(rows=200))
    federation = Federation(monkeypatch, frames)
    keys = {**LATER, **DAYS, "weight_column": "w", "subgroups": {"age": [50]}}
    live, _ = federation.train(MODEL, **keys)
    assert_same_parts(live, federation.rehearse(MODEL, **keys)[0])
    used = pd.concat(frames.values()).query("w > 0")
    assert live.data.test_rows == (used.seen >= live.data.test_from).sum()
    assert 0.15 < live.data.test_rows / len(used) < 0.25
    for subgroup in (None, ("age", "under 50")):
        found = score({0: live}, "mse", subgroup)
        assert found.interval[0] < found.mean < found.interval[1]
    days = ((used.seen - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
    numbers = [leaf for leaf in leaves(federation.messages) if isinstance(leaf, float)]
    assert not np.isclose(days[:, None], numbers, rtol=0, atol=1e-6).any()
    replies = (m[1] for m in federation.messages if isinstance(m, list | tuple) and len(m) == 2)
    told = [reply["periods"] for reply in replies if isinstance(reply, dict) and "periods" in reply]
    assert len(told) == 3
    assert all(min(own["counts"]) >= 5 and own["width"] >= 20 for own in told)


def test_a_site_that_keeps_its_scores_keeps_their_shifts_too(monkeypatch):
    federation = Federation(monkeypatch, dated(hospitals()))
    federation.policies["graz"] = Policy(allow=[])
    live, _ = federation.train(MODEL, **LATER, **DAYS)
    assert [part.name for part in live.parts] == [[], ["0"], ["2"]]
    assert all(part.rows // part.blocks >= 5 for part in live.parts)
    alone, _ = federation.train({**MODEL, "algorithm": "solo"}, **LATER, **DAYS)
    assert client_gain([(client, live, alone) for client in range(3)], "mse").interval


def test_a_held_out_site_has_no_say_in_the_model(monkeypatch):
    frames = hospitals(("basel", "graz", "oslo", "riga"), rows=60)
    federation = Federation(monkeypatch, frames)
    keys = {"split": "new-site", **DAYS}
    live, folder = federation.train(MODEL, **keys)
    assert_same_parts(live, federation.rehearse(MODEL, **keys)[0])
    (site,) = live.data.held_out
    assert [(part.name, part.rows) for part in live.parts] == [([site], 60)]
    model = dict(np.load(folder / "model.npz"))
    changed = frames[site].assign(age=frames[site].age * 3, days=-frames[site].days)
    changed.to_csv(f"files/{site}.csv", index=False)
    again, _ = federation.train(MODEL, **keys)
    assert again.scores != live.scores
    np.testing.assert_equal(dict(np.load(folder / "model.npz")), model)


@pytest.mark.parametrize(
    ("policy", "refusal"),
    [({"allow": []}, "1 held-out site needs 'own-scores'"), ({"masks": "always"}, "rule `masks`")],
)
def test_masks_do_not_hide_a_lone_held_out_site(monkeypatch, policy, refusal):
    federation = Federation(monkeypatch, hospitals("abcd", rows=40), **policy)
    with pytest.raises(FedtabError, match=refusal):
        federation.train(MODEL, split="new-site", **DAYS)


def test_a_bad_weight_is_quoted_only_at_its_site(monkeypatch):
    frames = dated(hospitals(rows=40))
    frames["graz"].loc[3, "w"] = -77.5
    federation = Federation(monkeypatch, frames)
    with pytest.raises(FedtabError, match="weight column 'w'") as error:
        federation.train(MODEL, weight_column="w")
    assert "77.5" not in str(error.value)
    assert "-77.5" in " ".join(federation.said["graz"])


@pytest.mark.parametrize("keys", [{"subgroups": "ward"}, {"weight_column": "w"}, LATER])
def test_a_hidden_column_takes_no_role(monkeypatch, keys):
    federation = Federation(monkeypatch, dated(hospitals(rows=40)), columns=["age", "outcome"])
    with pytest.raises(FedtabError, match="rule `columns`"):
        federation.train(MODEL, **keys)


def test_the_label_holder_splits_by_time_for_all_parties(monkeypatch):
    frames = parties()
    dated({"clinic": frames["clinic"]})
    federation = Federation(monkeypatch, frames, allow=["own-scores", "vertical", "rows"])
    keys = {**LATER, "id_column": "id", "subgroups": {"dose": [5]}}
    live, _ = federation.train({**MODEL, "encryption": None}, **keys)
    shared = frames["clinic"][frames["clinic"].id.isin(frames["agency"].id)]
    assert live.data.test_rows == (shared.seen >= live.data.test_from).sum()
    assert score({0: live}, "log_loss").interval
    assert ("subgroup", "dose", "5 or more") in live.parts_by_name
