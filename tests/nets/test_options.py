"""Piecewise inputs and `keep: last`, from the settings to the stored model."""

import numpy as np
import pytest

from fedtab.errors import FedtabError
from fedtab.nets.model import restore
from fedtab.settings.models import model_settings
from tests import federations
from tests.nets.cases import encoding_of, federation_of, members_of, settings_of, through_a_file
from tests.tables import make_table


@pytest.mark.parametrize(("name", "algorithm"), [("tabnet", "fedavg"), ("mlp", "solo")])
def test_a_restored_piecewise_model_has_the_reported_score(name, algorithm, tmp_path):
    cohort = federation_of([40, 4], classes=0)
    settings = settings_of(name, algorithm=algorithm, encoding="piecewise", bins=6, rounds=2)
    training = federations.start(cohort, settings)
    progress, errors = training.run(), []
    for shard, model in zip(cohort.shards, members_of(training.learner.model(), 2), strict=True):
        restored = restore(through_a_file(model.arrays(), tmp_path), cohort.schema, settings)
        assert len(restored.encoding.piece_columns) >= 12
        errors += [*(restored.predict(shard.valid.features) - shard.valid.target) ** 2]
    assert progress.history[progress.best_round - 1].valid_score == pytest.approx(np.mean(errors))


def test_a_client_alone_has_the_pieces_of_its_own_rows():
    cohort, features = federation_of([40, 4]), make_table(30, seed=1)[1].features
    settings = settings_of("mlp", algorithm="solo", encoding="piecewise", bins=6)
    shared = federations.start(cohort, settings).parts[0].encodings[1].pieces(features)
    own = encoding_of(cohort.alone(cohort.shards[1]), bins=6).pieces(features)
    assert 0 < own.shape[1] < shared.shape[1]
    np.testing.assert_array_equal(shared[:, shared.any(0)], own[:, own.any(0)])


@pytest.mark.parametrize("algorithm", ["fedavg", "solo"])
def test_keep_last_returns_the_last_round_although_an_earlier_one_was_better(algorithm):
    def kept(**keep):
        values = {"algorithm": algorithm, "rounds": 25, "learning_rate": 0.1, **keep}
        training = federations.start(federation_of([12, 9]), settings_of("mlp", **values))
        progress = training.run()
        return progress.best_round, progress.best_loss

    (best_round, best_loss), (last_round, last_loss) = kept(), kept(keep="last")
    assert best_round < last_round == 25
    assert best_loss < last_loss


@pytest.mark.parametrize("kind", ["mlp", "gbdt", "xgb"])
def test_keep_last_has_no_patience_and_the_default_leaves_no_trace(kind):
    schedule = model_settings(kind, {"keep": "last"}).schedule()
    assert (schedule.keep_last, schedule.patience) == (True, None)
    with pytest.raises(FedtabError, match=r"^patience: does not apply to `keep: last`"):
        model_settings(kind, {"keep": "last", "patience": 5})
    assert not {"keep", "encoding", "update_bits"} & set(model_settings(kind, {}).model_dump())
