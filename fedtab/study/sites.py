"""What changes in a study whose rows are at real sites, or which rehearses them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from fedtab.registry import FEWEST_TO_MASK
from fedtab.settings.datasets import PLACE_KEYS
from fedtab.settings.trees import JointSettings
from fedtab.study.datasets import StudyDataset
from fedtab.study.models import StudyModel


def adapted_to_sites(model: StudyModel, datasets: Mapping[str, StudyDataset]) -> StudyModel:
    own = {n: _at_sites(model.on(n), d) for n, d in datasets.items() if d.has_separate_sites}
    return replace(model, per_dataset={**model.per_dataset, **own}) if own else model


def _at_sites(model: StudyModel, dataset: StudyDataset) -> StudyModel:
    """Protect it unless the study says otherwise, and search where the rows are."""
    settings, changes = model.settings, dict[str, Any]()
    if not dataset.settings.id_column:
        if len(dataset.file_names) >= FEWEST_TO_MASK:
            changes = {"secure_aggregation": True}
    elif dataset.federation and isinstance(settings, JointSettings):
        changes = {"encryption": "paillier"}  # it changes no model, so a rehearsal saves the time
    changes = {
        key: value
        for key, value in changes.items()
        if key in type(settings).model_fields
        and key not in (*settings.model_fields_set, *settings.without_effect())
        and not getattr(settings, key)
    }
    search = model.search and replace(
        model.search, fixed=model.search.fixed | changes, on_each=True
    )
    return replace(
        model, settings=settings.model_copy(update=changes), search=search, per_dataset={}
    )


def site_notices(datasets: Mapping[str, StudyDataset]) -> Iterator[str]:
    for name, dataset in datasets.items():
        files = dataset.settings, *dataset.settings.sites.values()
        keys = [key for key in PLACE_KEYS if any(key in file.model_fields_set for file in files)]
        if keys and dataset.federation:
            yield (
                f"Real sites take no {', '.join(f'`{key}`' for key in keys)} from the data set "
                f"{name}. Each finds its file's layout, or has it from `fedtab join`."
            )
