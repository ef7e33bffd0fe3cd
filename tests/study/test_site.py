from pathlib import Path

import pytest

from fedtab.errors import FedtabError
from fedtab.settings.study import SiteSettings
from fedtab.study import estimates
from fedtab.study.reading import read_site
from tests.studies import MODELS, plan_of

pytestmark = pytest.mark.usefixtures("here")


def test_the_shipped_site_shows_the_defaults_and_a_local_one_replaces_it():
    assert read_site().model_dump() == SiteSettings().model_dump()
    Path("site.yaml").write_text("max_job: 3")
    with pytest.raises(FedtabError, match=r"In site.yaml:\nmax_job.*mean 'max_jobs'"):
        read_site()


@pytest.mark.parametrize("model", MODELS)
def test_requests_grow_with_the_data_and_on_retry(model):
    study = plan_of({"datasets": ["heart", "femnist"], "models": [model]}, models={}).study
    small, large = (
        estimates.training(estimates.size_of(dataset, Path("none")), study.models[model])
        for dataset in study.datasets.values()
    )
    assert small.mb_to_ask(1) < large.mb_to_ask(1) == large.mb_to_ask(2) / 2
    assert small.minutes_to_ask(1) < large.minutes_to_ask(1) == large.minutes_to_ask(2) / 2


def test_a_networks_memory_counts_its_piecewise_inputs():
    models = {"pieces": {"type": "mlp", "encoding": "piecewise", "bins": 16}}
    study = plan_of({"datasets": ["femnist"], "models": ["mlp", "pieces"]}, models=models).study
    size = estimates.size_of(study.datasets["femnist"], Path("none"))
    plain, pieces = (estimates.training(size, study.models[m]).mb for m in ("mlp", "pieces"))
    assert pieces - plain > 5 * size.mb  # as measured: 5 GB more for 1 GB of features
