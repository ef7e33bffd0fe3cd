"""An edit reruns what depends on it, also when an upgrade has come between.

The keys are taken from the settings' classes, so a new key is tested without a line here. If none
of the usual `VALUES` suits it, its test fails until `NEEDS` has an entry for it.
"""

import copy
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pytest

from fedtab.errors import FedtabError
from fedtab.jobs.snakemake import merged_config
from fedtab.registry import MODEL_TYPES
from fedtab.settings.datasets import DatasetSettings, FileSettings, RemoteFile
from fedtab.settings.figures import FigureSettings
from fedtab.settings.models import ALGORITHM_SETTINGS, type_settings
from fedtab.settings.study import Experiment, Link, StudySettings
from fedtab.study import datasets, step
from fedtab.study.plan import Plan
from fedtab.study.search_space import TUNING_KEYS
from fedtab.study.study import load_study

VALUES = (True, False, 2, 3, 11, 0.5, "other", ";", ["other"], [2], {"a": "b"}, {"a": {"b": "c"}})
SEARCH = {"search": {"depth": [2, 3]}}
PRIVATE = {"epsilon": 1}
FILE = {"name": "a.csv", "urls": ["file:a"], "sha256": "0" * 64}
# For a key: the settings beside it before and after the edit, and its new value.
NEEDS = {
    "metric": ({}, "auc"),
    "experiments": ({}, [{"datasets": ["t"], "models": ["rf"]}]),
    "link": ({}, {"latency_ms": 1}),
    "figures": ({}, {"curves": {"dpi": 90}}),
    "models": ({}, {"m": {"depth": 2}}),
    "datasets": ({}, {"t": {"target": "other"}}),
    "experiment.datasets": ({}, ["u"]),
    "experiment.models": ({}, ["rf"]),
    "experiment.partitions": ({}, ["iid"]),
    "dataset.path": ({}, "renamed"),
    "dataset.files": (
        {"path": [], "client_column": "site", "files": [FILE]},
        [{**FILE, "sha256": "1" * 64}],
    ),
    "dataset.id_column": ({"client_column": "site"}, "id"),
    "dataset.federation": ({"path": [], "federation": "sites"}, "renamed"),
    "dataset.reader": ({}, "mnist"),
    "dataset.sites": ({}, {"east": {"skip_rows": 1}}),
    "dataset.shape": ({}, {"rows": 99, "columns": 9}),
    "dataset.years_from": ({}, {"a": 1920}),
    "dataset.time_column": ({"split": "time", "time_column": "a"}, "b"),
    "dataset.offsets": ({}, {"a": 1}),
    "file.sha256": ({}, "1" * 64),
    "dataset.encoding": ({}, "cp1252"),
    "site.encoding": ({}, "cp1252"),
    "dpi": ({}, 90),
    "members": ({}, ["glm", "gbdt"]),
    "l2_pieces": ({"l2": 1}, 2),
    "momentum": ({"optimizer": "sgd"}, 0.5),
    "algorithm": ({}, "solo"),
    "encryption": ({"encryption": None}, "paillier"),
    "key_bits": ({"encryption": "paillier"}, 512),
    "delta": (PRIVATE, 0.5),
    "mechanism": (PRIVATE, "laplace"),
    "bounds": (PRIVATE, {"a": [0, 1]}),
    **{
        f"{kind}.bins": ({"encoding": "piecewise"}, 8)
        for kind in MODEL_TYPES
        if "encoding" in type_settings(kind).model_fields
    },
    "update_bits": ({}, 8),
    "network": ({}, "own.py:Net"),
    "network_arguments": ({"network": "own.py:Net"}, {"bias": False}),
    "loss": ({}, "own.py:loss"),
    "personal_layers": ({}, ["head"]),
    "type": ({}, "xgb"),
    "sweep": ({}, {"depth": [2]}),
    "search": (SEARCH, {"depth": [2, 4]}),
    "trials": (SEARCH, 3),
    "tune_on": (SEARCH, "each"),
    "per_dataset": ({}, {"t": {"depth": 2}}),
}
# These say where to find or to compute something, or help to plan. They shape no result.
IDLE = {"device", "dataset.folder", "dataset.shape", "file.name", "file.urls"}
TABLE = {"path": "sites", "target": "y", "task": "classification"}
STUDY = {
    "name": "s",
    "seeds": [0],
    "experiments": [
        {"datasets": ["t"], "partitions": ["natural"], "clients": ["sites"], "models": ["m"]}
    ],
    "datasets": {"t": TABLE, "u": TABLE},
    "models": {"m": {"type": "gbdt"}},
}


def of_dataset(own):
    return {"datasets": {"t": own}}


def of_model(**base):
    def place(own):
        moved = {"partitions": ["vertical"], "clients": [2]} if "encryption" in own else {}
        return {"models": {"m": base | own}, "experiments": [STUDY["experiments"][0] | moved]}

    return place


def of_download(own):
    return of_dataset({"path": [], "client_column": "site", "files": [FILE | own]})


# For each group of keys: its class, and how some of its settings go into the study.
GROUPS = {
    "study": (StudySettings, dict),
    "experiment": (Experiment, lambda own: {"experiments": [STUDY["experiments"][0] | own]}),
    "link": (Link, lambda own: {"link": own}),
    "figure": (FigureSettings, lambda own: {"figures": {"curves": own}}),
    "dataset": (DatasetSettings, of_dataset),
    "site": (FileSettings, lambda own: of_dataset({"sites": {"east": own}})),
    "file": (RemoteFile, of_download),
    **{kind: (type_settings(kind), of_model(type=kind)) for kind in MODEL_TYPES},
    "blend": (type_settings("blend"), of_model(type="blend", members=["glm", "rf"])),
    **{
        name: (
            kind,
            of_model(type="mlp", algorithm=name, norm="layer" if name == "fedsgd" else "batch"),
        )
        for name, kind in ALGORITHM_SETTINGS.items()
    },
}
KEYS = [(group, key) for group, (kind, _) in GROUPS.items() for key in kind.model_fields]
KEYS.remove(("blend", "algorithm"))  # its members decide that
KEYS.remove(("tabm", "framework"))  # every value is refused
KEYS += [("gbdt", key) for key in ("type", "sweep", *TUNING_KEYS)]


@pytest.fixture(autouse=True)
def sites(here, monkeypatch):
    Path("own.py").write_text("def Net(inputs, outputs, bias=True): ...\ndef loss(a, b): ...")
    for folder, east in (("sites", "east"), ("renamed", "eastern")):
        Path(folder).mkdir()
        for name, content in ((east, "1"), ("north", "2")):
            Path(folder, f"{name}.csv").write_text(content)
    monkeypatch.setattr(datasets, "read_yaml", lambda path: {})  # the catalogue is slow to read
    monkeypatch.setattr(datasets, "invited", lambda place: sorted(p.stem for p in place.iterdir()))


def steps_of(changes):
    study = load_study(merged_config(copy.deepcopy(STUDY), changes), [Path("study.yaml")])
    return {each.output: each for each in Plan(study, keep_outdated=True)}


def assert_reruns(before, changes, monkeypatch, release="0.2.9"):
    """Plan the edited study over the results of an earlier release. Return the changed outputs."""
    stored = {
        Path(o): replace(s.newest, code="earlier", version=release) for o, s in before.items()
    }
    with monkeypatch.context() as patch:
        patch.setattr(step, "read_stamp", stored.get)
        after = steps_of(changes)
        specs = {output: each.newest.spec for output, each in before.items()}
        changed = {o for o, each in after.items() if each.newest.spec != specs.get(o)}
        for output, each in after.items():
            if each.keep_outdated:
                is_kept = each.wanted == stored.get(Path(output))
                assert is_kept == (output not in changed), output
    return changed


def choices(annotation):
    nested = (choice for part in get_args(annotation) for choice in choices(part))
    return [annotation] if isinstance(annotation, str) else list(nested)


@pytest.mark.parametrize(("group", "key"), KEYS)
def test_every_key(group, key, monkeypatch):
    kind, place = GROUPS[group]
    if needs := NEEDS.get(f"{group}.{key}", NEEDS.get(key)):
        beside, values = needs[0], [needs[1]]
    else:
        field = kind.model_fields[key]
        beside, values = (
            {},
            [v for v in (*choices(field.annotation), *VALUES) if v != field.default],
        )
    before, is_idle = steps_of(place(beside)), bool(IDLE & {key, f"{group}.{key}"})
    for value in values:
        with suppress(FedtabError):
            changed = assert_reruns(before, place(beside | {key: value}), monkeypatch)
            # A value may equal the present one, and a download goes where its name says.
            if is_idle:
                assert not [output for output in changed if output.startswith("results/")]
            if is_idle or changed:
                return
    pytest.fail(f"No value of {key} reran anything. If none suits it, give one in NEEDS.")


@pytest.mark.parametrize("release", ["0.2.0", "0.2.9"])
@pytest.mark.parametrize("places", [("iid", "each"), ("each", "iid")])
def test_moving_a_search_runs_it_and_its_runs(places, release, monkeypatch):
    old, new = ({"models": {"m": {**SEARCH, "tune_on": place}}} for place in places)
    changed = assert_reruns(steps_of(old), new, monkeypatch, release)
    assert {Path(output).name for output in changed} >= {"search.json", "record.json"}


@pytest.mark.parametrize("release", ["0.2.0", "0.2.9"])
@pytest.mark.parametrize("edit", ["rename", "change", "add", "nothing"])
def test_an_edit_of_the_sites_files_makes_everything_again(edit, release, monkeypatch):
    before = steps_of({})
    assert all(each.newest for each in before.values())
    if edit == "rename":
        Path("sites/east.csv").rename("sites/eastern.csv")
    elif edit != "nothing":
        Path("sites/east.csv" if edit == "change" else "sites/west.csv").write_text("3")
    changed = assert_reruns(before, {}, monkeypatch, release)
    assert changed == (set() if edit == "nothing" else set(before))


def test_a_stamp_of_release_0_2_0_vouches_only_by_its_spec():
    """Its `given` is the same wherever the search ran."""
    each, iid = (steps_of({"models": {"m": {**SEARCH, "tune_on": p}}}) for p in ("each", "iid"))
    run = next(output for output in each if output.endswith("record.json"))
    stored = replace(each[run].newest, given=iid[run].newest.given, version="0.2.0")
    assert not stored.is_asked_as(iid[run].newest)
    assert stored.is_asked_as(each[run].newest)
    assert replace(stored, version="0.2.9").is_asked_as(iid[run].newest)
