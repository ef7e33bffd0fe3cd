"""The models that a study can name: the built-in ones, its changes to them, and its variants."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fedtab.errors import FedtabError, suggest
from fedtab.files import sha256
from fedtab.jobs.digest import own_file
from fedtab.registry import BLEND_MEMBERS, LATER_TYPES, MODEL_TYPES, NET_ALGORITHMS
from fedtab.settings.base import ConflictError, ModelSettings, spec_values
from fedtab.settings.frameworks import check_framework, framework_of
from fedtab.settings.learners import predicting_modules, training_modules
from fedtab.settings.models import ALGORITHM_SETTINGS, settings_class, type_settings
from fedtab.settings.nets import NetSettings, names_a_file
from fedtab.settings.own_algorithm import (
    PUBLIC_MODULE,
    describe_fault,
    load_algorithm,
    split_reference,
)
from fedtab.settings.own_code import pin, unpinned
from fedtab.settings.weights import check_weights
from fedtab.study.reading import checked
from fedtab.study.search_space import (
    PROTECTION,
    SEARCH_KEYS,
    TUNING_KEYS,
    Search,
    first_point,
    json_value,
    resolve_search,
    searched_settings,
    settings_by_dataset,
    shared_settings,
)
from fedtab.study.sweeps import Sweep, check_combinations, check_sweep, member_name, shown

LONGEST_LABEL = 60


@dataclass(frozen=True)
class StudyModel:
    name: str
    type: str
    settings: ModelSettings
    device: str | None  # None unless it is a network
    algorithm_file: Path | None = None
    own_code: str = ""  # a digest of that file
    own_checksum: str = ""  # of its exact bytes
    own_imports: tuple[str, ...] = ()  # the modules of fedtab that it loads
    sweep: Sweep | None = None
    search: Search | None = None  # with a search, `settings` are those of its first point
    overruled: tuple[str, ...] = ()  # named in its search, but overridden by a fixed value
    per_dataset: Mapping[str, "StudyModel"] = field(default_factory=dict)
    members: tuple["StudyModel", ...] = ()  # of a blend
    own_label: str = ""

    def on(self, dataset: str) -> "StudyModel":
        return self.per_dataset.get(dataset, self)

    @property
    def label(self) -> str:
        name = self.sweep.of if self.sweep else self.name
        label = self.own_label or (MODEL_TYPES[self.type].label if name == self.type else name)
        if self.sweep is None:
            return label
        values = ", ".join(f"{key}={shown(value)}" for key, value in self.sweep.values.items())
        return f"{label} ({values})"

    @property
    def framework(self) -> str | None:
        return framework_of(self.settings)

    @property
    def family(self) -> str:
        """Names the libraries that it needs: a file in envs/, and a job for importances."""
        return "blends" if self.members else "trees" if self.device is None else "nets"

    def member_modules(self) -> set[str]:
        """What a blend loads by name for its members."""
        own = (predicting_modules(member.settings, is_vertical=False) for member in self.members)
        return {BLEND_MEMBERS}.union(*own) if self.members else set()

    def modules(self, is_vertical: bool = False) -> list[str]:
        """What a run of this model loads by name."""
        return sorted(
            {*training_modules(self.settings, is_vertical), *self.own_imports}
            | self.member_modules()
        )

    def values(self, *, given_only: bool = False) -> dict[str, Any]:
        """The settings for a job's spec, without those that a search decides."""
        values = spec_values(self.settings, given_only=given_only)
        return {k: v for k, v in values.items() if not self.search or k in self.search.fixed}


def resolve_models(
    changes: Mapping[str, Mapping[str, Any] | None], device: str, base: Path = Path()
) -> dict[str, StudyModel]:
    """Check the study's `models`, and expand each sweep. Algorithm files are relative to `base`."""
    check_combinations(changes)
    # A blend has no default members, so it exists only where the study defines it.
    names = {**{name: None for name in MODEL_TYPES if name != "blend"}, **changes}
    models: dict[str, StudyModel] = {}
    for name in names:
        given = dict(changes.get(name) or {})
        label = _take_label(given, base, f"models.{name}")
        if "sweep" not in given:
            models[name] = replace(_resolve(name, given, device, base), own_label=label)
            continue
        for member in _members(name, given, device, base):
            if member.name in models or member.name in names:
                raise FedtabError(
                    f"models.{name}.sweep: two models would be named '{member.name}'. "
                    "Give each value once, or rename a model."
                )
            models[member.name] = replace(member, own_label=label)
    return models


def _take_label(given: dict[str, Any], base: Path, place: str) -> str:
    """Remove `label`, which is no setting. A user's algorithm may have one, and then keeps it."""
    if "label" not in given or "label" in _own_settings(given, base):
        return ""
    label = given.pop("label")
    if not (
        isinstance(label, str) and label.isprintable() and 0 < len(label.strip()) <= LONGEST_LABEL
    ):
        raise FedtabError(
            f"{place}.label: {label!r:.80} should be one line of text, with 1 to {LONGEST_LABEL} "
            "characters. Put a number in quotes."
        )
    return label.strip()


def _resolve(name: str, given: dict[str, Any], device: str, base: Path) -> StudyModel:
    place = f"models.{name}"
    if not is_tunable(given, base, place):
        return _resolve_one(name, given, device, base, place)
    model = _with_search(name, shared_settings(given, place), device, base, place)
    per_dataset = {
        dataset: _with_search(name, merged, device, base, f"{place}.per_dataset.{dataset}")
        for dataset, merged in settings_by_dataset(given, place).items()
    }
    if moved := [key for key, own in per_dataset.items() if own.framework != model.framework]:
        raise FedtabError(
            f"{place}.per_dataset.{moved[0]}.framework: must be the same on all data sets. Give "
            "the other framework a model of its own."
        )
    return replace(model, per_dataset=per_dataset)


def _with_search(
    name: str, given: dict[str, Any], device: str, base: Path, place: str
) -> StudyModel:
    others = {key: value for key, value in given.items() if key not in SEARCH_KEYS}

    def model_at(point: dict[str, Any]) -> StudyModel:
        try:
            return _resolve_one(name, others | point, device, base, place)
        except FedtabError as error:
            message = str(error)
            for key in point:
                message = re.sub(
                    rf"(?<={re.escape(place)}\.)(?={re.escape(key)}\b)", "search.", message
                )
            raise FedtabError(message) from error

    written = given.get("search") or {}
    if ineffective := searched_settings(given, place).keys() & _made_ineffective(
        str(given.get("type", name)), others
    ):
        given = given | {"search": {key: written[key] for key in written if key not in ineffective}}
    model = model_at(first_point(given, place))
    if written and (model.framework or ("framework" in written and not model.algorithm_file)):
        raise FedtabError(
            f"{place}.search: does not go with a `framework`. Search without one, and give the "
            "values that were found."
        )
    general = type_settings(model.type).model_fields
    search = resolve_search(given, lambda point: model_at(point).settings, general, place)
    overruled = (key for key in written if key in given or key in ineffective)
    return replace(model, search=search, overruled=tuple(k for k in overruled if written[k]))


def _made_ineffective(kind: str, fixed: Mapping[str, Any]) -> set[str]:
    """The settings that have an effect by default, but none with these `fixed` values."""
    if kind not in MODEL_TYPES:
        return set()
    fields = type_settings(kind)
    own = fields.model_construct(**{k: v for k, v in fixed.items() if k in fields.model_fields})
    return set(own.without_effect()) - set(fields.model_construct().without_effect())


def _resolve_one(
    name: str, given: dict[str, Any], device: str, base: Path, place: str
) -> StudyModel:
    if name not in MODEL_TYPES and "type" not in given:
        raise FedtabError(
            f"{place}: unknown model. {suggest(name, MODEL_TYPES)} A variant needs a `type`."
        )
    kind = str(given.pop("type", name))
    if kind not in MODEL_TYPES:
        raise FedtabError(f"{place}.type: '{kind}' is unknown. {suggest(kind, MODEL_TYPES)}")
    if name in MODEL_TYPES and name not in LATER_TYPES and kind != name:
        raise FedtabError(f"{place}.type: '{kind}' needs another name, as '{name}' is built in.")
    is_network = issubclass(type_settings(kind), NetSettings)
    file = None
    try:
        file = algorithm_file(given, base) if is_network else None
        fields = settings_class(kind, given, file)
        _refuse_misplaced_keys(kind, given, fields)
        if is_network:
            _refuse_other_algorithms_settings(given, fields)
        settings = checked(fields, given, place)
        check_framework(kind, settings)
        if isinstance(settings, NetSettings) and (pinned := pin(settings, base)):
            settings = checked(fields, given | pinned, place)
        if is_network:
            check_weights(
                kind, dict(settings), inputs=1, outputs=1
            )  # the data can only add to them
        settings.model_dump(mode="json")  # a user's settings must fit in a record too
    except ConflictError as error:
        raise FedtabError(f"{place}.{error}") from error
    except Exception as error:
        if file is None or isinstance(error, FedtabError):
            raise
        raise FedtabError(f"{place}.algorithm: {describe_fault(file, error)}") from error
    device = given.get("device", device)
    if is_network and framework_of(settings):
        if device == "cuda":
            raise FedtabError(
                f"{place}.device: the study's is cuda, but a `framework` runs on the CPU. Give "
                "this model `device: cpu`."
            )
        device = "cpu"
    model = StudyModel(name, kind, settings, device if is_network else None)
    if file is None:
        return model
    require_plain_values(settings, place)
    code, imports = own_file(file)
    imports = tuple(dict.fromkeys([PUBLIC_MODULE, *imports]))
    return replace(
        model, algorithm_file=file, own_code=code, own_checksum=sha256(file), own_imports=imports
    )


def _refuse_misplaced_keys(
    kind: str, given: Mapping[str, Any], fields: type[ModelSettings]
) -> None:
    """Explain unknown keys for which suggesting this model's closest setting would mislead."""
    for key in (key for key in given if key not in fields.model_fields):
        if key in (*PROTECTION, "framework"):
            owners = (name for name in MODEL_TYPES if key in type_settings(name).model_fields)
            raise ConflictError(
                f"{key}: does not apply to {kind}. It is a setting of {', '.join(owners)}."
            )
        if meant := get_close_matches(
            str(key), [*SEARCH_KEYS, "sweep", "per_dataset", "label"], 1, 0.8
        ):
            raise ConflictError(f"{key}: unknown key. Did you mean '{meant[0]}'?")


def _refuse_other_algorithms_settings(
    given: Mapping[str, Any], fields: type[ModelSettings]
) -> None:
    algorithm = str(given.get("algorithm", "fedavg"))
    if algorithm not in NET_ALGORITHMS and not names_a_file(algorithm):
        return  # the algorithm's name is the fault to report
    for key in given:
        owners = [name for name, own in ALGORITHM_SETTINGS.items() if key in own.model_fields]
        if owners and key not in fields.model_fields:
            raise ConflictError(
                f"{key}: does not apply to {algorithm}. It is a setting of {', '.join(owners)}."
            )


def _members(name: str, given: dict[str, Any], device: str, base: Path) -> Iterator[StudyModel]:
    place = f"models.{name}"
    sweep = given.pop("sweep")
    check_sweep(sweep, given, place, is_tunable(given, base, place))
    for point in product(*sweep.values()):
        model = _resolve(name, given | dict(zip(sweep, point, strict=True)), device, base)
        values = {key: unpinned(json_value(model.settings, key)) for key in sweep}
        yield replace(model, name=member_name(name, values), sweep=Sweep(name, values))


def algorithm_file(given: Mapping[str, Any], base: Path) -> Path | None:
    algorithm = given.get("algorithm")
    if not isinstance(algorithm, str) or not names_a_file(algorithm):
        return None
    return (base / os.path.expanduser(split_reference(algorithm)[0])).absolute()  # noqa: PTH111 (Path raises)


def _own_settings(given: Mapping[str, Any], base: Path) -> set[str]:
    """The names of the settings that a user's algorithm adds."""
    try:
        if (file := algorithm_file(given, base)) is None:
            return set()
        own = load_algorithm(file, split_reference(given["algorithm"])[1], taken=())
    except ConflictError:
        return set()  # reported when the settings are checked
    return set(own.Settings.model_fields)


def is_tunable(given: Mapping[str, Any], base: Path, place: str) -> bool:
    """False if a user's algorithm has a setting with the name of a tuning key, such as `trials`."""
    own = _own_settings(given, base)
    taken = [key for key in TUNING_KEYS if key in own]
    for key in TUNING_KEYS:
        if taken and key in given and key not in taken:
            raise FedtabError(
                f"{place}.{key}: cannot go with the algorithm's own setting '{taken[0]}', as "
                f"{', '.join(TUNING_KEYS)} are the keys of tuning. Rename that setting."
            )
    return not taken


def require_plain_values(settings: ModelSettings, place: str) -> None:
    """A job gets its settings as JSON, so those of a user's class must survive that."""
    values = json.loads(json.dumps(spec_values(settings)))
    odd = [name for name, value in settings if isinstance(value, set | frozenset)]
    try:
        again = type(settings).model_validate(values)
        odd += [n for n in values if getattr(again, n) != getattr(settings, n)]
    except ValidationError as error:
        odd += [str(part) for problem in error.errors() for part in problem["loc"][:1]]
    if odd:
        raise FedtabError(
            f"{place}.{odd[0]} cannot be stored. Declare settings as finite numbers, text, "
            "booleans or lists, without aliases or computed fields."
        )
