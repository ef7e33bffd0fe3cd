import numpy as np
import pytest
import torch

from tests.federations import start
from tests.nets.cases import NETWORKS, federation_of, run, settings_of


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("name", [*NETWORKS, "tabm"])
def test_a_models_module_can_be_traced_for_any_number_of_rows(name):
    training = start(federation := federation_of([40]), settings_of(name))
    run(training, 1)
    model, features = training.learner.model(), federation.shards[0].valid.features
    inputs = torch.from_numpy(model.encoding.inputs(features))
    traced = torch.jit.trace(model.module(), inputs[:3], check_trace=False)
    np.testing.assert_allclose(traced(inputs).softmax(1), model.predict(features), atol=1e-6)
