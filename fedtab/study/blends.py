"""Finding a blend's members among the study's models, and refusing those that it cannot mix."""

from collections.abc import Mapping
from dataclasses import replace

from fedtab.errors import FedtabError, suggest
from fedtab.settings.blend import MOST_MEMBERS, BlendSettings
from fedtab.settings.nets import role_in, uses_masks
from fedtab.settings.own_code import pinned_in
from fedtab.settings.trees import BoostingSettings
from fedtab.study.models import StudyModel


def with_members(model: StudyModel, models: Mapping[str, StudyModel]) -> StudyModel:
    """A sweep stands for all its models. If a member masks its sums, so does the blend."""
    settings, place = model.settings, f"models.{model.name}"
    if not isinstance(settings, BlendSettings):
        return model
    if model.search or model.sweep or model.per_dataset:
        raise FedtabError(
            f"models.{model.sweep.of if model.sweep else model.name}: a blend takes no `search`, "
            "`sweep` or `per_dataset`. Give them to its members."
        )
    members: dict[str, StudyModel] = {}
    for name in settings.members:
        named = [m for m in models.values() if name in (m.name, m.sweep and m.sweep.of)]
        if not named:
            others = (other for other in models if other != model.name)
            raise FedtabError(f"{place}.members: '{name}' is unknown. {suggest(name, others)}")
        for member in named:
            reason = "is named twice" if member.name in members else _obstacle(member)
            if reason:
                raise FedtabError(f"{place}.members: '{member.name}' {reason}.")
            members[member.name] = member
    if not 2 <= len(members) <= MOST_MEMBERS:
        raise FedtabError(
            f"{place}.members: a blend mixes 2 to {MOST_MEMBERS} models, not {len(members)}."
        )
    pooled = [name for name, member in members.items() if role_in(member.settings).is_pooled]
    is_pooled = len(pooled) == len(members)
    if pooled and not is_pooled:
        raise FedtabError(
            f"{place}.members: '{pooled[0]}' is centralised, and others are federated. A blend "
            "mixes models of one kind."
        )
    algorithm = "centralised" if is_pooled else "mix"
    if "algorithm" in settings.model_fields_set and settings.algorithm != algorithm:
        raise FedtabError(f"{place}.algorithm: its members make it '{algorithm}'. Leave it out.")
    changes: dict[str, object] = {"members": tuple(members), "algorithm": algorithm}
    if "secure_aggregation" not in settings.model_fields_set:
        if any(uses_masks(member.settings) for member in members.values()):
            changes["secure_aggregation"] = True
    elif is_pooled and settings.secure_aggregation:
        raise FedtabError(f"{place}.secure_aggregation: its members are centralised.")
    return replace(
        model, settings=settings.model_copy(update=changes), members=(*members.values(),)
    )


def _obstacle(member: StudyModel) -> str | None:
    variants = member, *member.per_dataset.values()
    if isinstance(member.settings, BlendSettings):
        return "is a blend itself. Name the models that it mixes instead"
    if role_in(member.settings).is_personal:
        return "gives each client a model of its own, and a blend mixes global models"
    if any(isinstance(v.settings, BoostingSettings) and v.settings.epsilon for v in variants):
        return "has an `epsilon`, whose budget does not pay for weights from validation rows"
    if member.framework:
        return "has a `framework`, whose costs a blend cannot add to fedtab's"
    if any(map(_may_have_own_network, variants)):
        return "has a `network` of your own, whose code a blend cannot hold"
    return None


def _may_have_own_network(model: StudyModel) -> bool:
    searched = model.search.space.get("network", ()) if model.search else ()
    values = model.values().get("network"), *searched
    return any(pinned_in({"network": value}) for value in values)
