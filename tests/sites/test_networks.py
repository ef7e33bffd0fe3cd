"""The newer ways of training networks, at real sites."""

from pathlib import Path

import numpy as np
import pytest

from fedtab.errors import FedtabError
from fedtab.runs.arrays import read_arrays
from fedtab.settings.nets import MlpSettings
from fedtab.sites.site.guard import Guard
from fedtab.sites.site.policy import Ledger, Policy
from tests.nets.algorithms.test_own_personal import DITTO
from tests.sites.federation import Federation, hospitals

pytestmark = pytest.mark.usefixtures("here")
MLP = {"type": "mlp", "rounds": 3, "hidden": [8]}


@pytest.mark.parametrize(
    "more",
    [
        {"algorithm": "fedsgd", "batch_size": 100, "encoding": "piecewise", "bins": 4},
        {"update_bits": 16},
        {"update_bits": 16, "secure_aggregation": False},
    ],
)
def test_the_model_is_that_of_the_rehearsal(monkeypatch, more):
    federation = Federation(monkeypatch, hospitals(), masks="optional")
    (real, folder), (rehearsed, other) = (
        run(MLP | more) for run in (federation.train, federation.rehearse)
    )
    expected = read_arrays(other / "model.npz")
    for name, array in read_arrays(folder / "model.npz").items():
        np.testing.assert_allclose(array, expected[name], 0, 1e-4, err_msg=name)
    assert real.costs["round_trips"] == rehearsed.costs["round_trips"]


def test_a_quantised_update_counts_as_an_unmasked_term():
    settings = MlpSettings(update_bits=8)
    guard = Guard(Policy(), Ledger(Path()), settings, "", sites=3, is_vertical=False)
    with pytest.raises(FedtabError, match="rule `masks`"):
        guard.check([["gather", "quantised_update", [1]]])


def test_a_users_personal_models_stay_at_the_sites(monkeypatch):
    federation = Federation(monkeypatch, hospitals())
    Path("ditto.py").write_text(DITTO)
    for host in federation.hosts.values():
        host.algorithms = [Path("ditto.py")]
    record, folder = federation.train(MLP | {"algorithm": "ditto.py:Ditto"})
    assert (record.status, record.scope) == ("ok", "personal")
    assert set(read_arrays(folder / "model.npz")) == {f"{k}/at_site" for k in range(3)}
    assert "distance" in (folder / "history.csv").read_text()
