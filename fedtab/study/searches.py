"""Which searches the runs of a study need, and where they make a comparison uneven."""

from collections.abc import Iterable, Mapping, Sequence

from fedtab.registry import role_of
from fedtab.runs.grid import RunKey
from fedtab.study.models import StudyModel
from fedtab.study.search_space import Search
from fedtab.tuning.result import CLIENTS, PARTITION


def where_tuned(run: RunKey, search: Search) -> RunKey:
    # Alone on a vertical partition, the label holder lacks columns that every iid client has.
    lacks_columns = run.partition == "vertical" and role_of(search.fixed["algorithm"]).is_alone
    if search.on_each or lacks_columns:
        return run
    return run._replace(partition=PARTITION, clients=CLIENTS)


def search_folder(key: RunKey) -> str:
    return f"searches/{key.folder.removeprefix('runs/')}"


def searches_of(models: Mapping[str, StudyModel], runs: Iterable[RunKey]) -> list[RunKey]:
    found = ((run, models[run.model].on(run.dataset).search) for run in runs)
    return list(dict.fromkeys(where_tuned(run, search) for run, search in found if search))


def search_notices(models: Mapping[str, StudyModel], runs: Sequence[RunKey]) -> list[str]:
    """Point out unequal searches. Only models on the same data set are compared with each other."""
    searches: dict[str, dict[str, Search]] = {}
    moved = set()  # data sets with a run whose settings were chosen on another partition
    for run in runs:
        model = models[run.model]
        if search := model.on(run.dataset).search:
            name = model.sweep.of if model.sweep else model.name
            searches.setdefault(run.dataset, {})[name] = search
            if where_tuned(run, search) != run:
                moved.add(run.dataset)
    faults: dict[tuple[str, str], list[str]] = {}
    for dataset, own in searches.items():
        budgets: dict[int, list[str]] = {}
        for name, search in own.items():
            budgets.setdefault(search.trials, []).append(name)
        if len(budgets) > 1:
            shares = "; ".join(f"{n} for {', '.join(names)}" for n, names in budgets.items())
            faults.setdefault(("Searches differ in trials", shares), []).append(dataset)
        in_place = ", ".join(name for name, search in own.items() if search.on_each)
        if in_place and dataset in moved:
            where = (
                f"on each partition for {in_place}, and on {PARTITION} with {CLIENTS} clients for "
                "the others. Set `tune_on: each` to treat them alike"
            )
            faults.setdefault(("Searches differ in where they run", where), []).append(dataset)
    uneven = [f"{what} ({', '.join(names)}): {how}." for (what, how), names in faults.items()]
    overruled = (
        f"{model.sweep.of if model.sweep else model.name}: {key} is not searched, because a "
        "fixed setting decides it or leaves it without effect."
        for model in models.values()
        for variant in (model, *model.per_dataset.values())
        for key in variant.overruled
    )
    return [*uneven, *dict.fromkeys(overruled)]
