import pytest
from pydantic import ValidationError

from fedtab.settings.nets import MlpSettings, TabNetSettings
from tests.federations import start
from tests.nets.cases import federation_of


@pytest.mark.parametrize("value", [1, 8193, 2.5, True, "large", None])
def test_a_bad_batch_size_gives_one_error_with_the_choices(value):
    with pytest.raises(ValidationError, match="'auto' or a whole number from 2 to 8192") as caught:
        MlpSettings(batch_size=value)
    assert [error["loc"] for error in caught.value.errors()] == [("batch_size",)]


def test_an_unknown_algorithm_names_the_nearest():
    with pytest.raises(ValidationError, match="Did you mean 'fedavg'"):
        TabNetSettings(algorithm="fedavge")


@pytest.mark.parametrize(
    "change", [{"n_d": 24}, {"n_a": 16}, {"n_steps": 4}, {"gamma": 1.8}, {"norm_momentum": 0.01}]
)
def test_each_tabnet_setting_changes_the_training(change):
    default, changed = (
        start(federation_of([40]), TabNetSettings(**values)).learner.train_round(1)
        for values in ({}, change)
    )
    assert default.loss != changed.loss
