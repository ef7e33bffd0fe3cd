"""A blend holds whole copies of its members, so that its folder alone can predict."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fedtab.data.schema import Schema
from fedtab.errors import FedtabError
from fedtab.federation.learner import Arrays, Model
from fedtab.runs.model import restorer
from fedtab.settings.models import stored_settings


class Member(NamedTuple):
    name: str
    type: str
    settings: dict[str, Any]
    arrays: Arrays


@dataclass(frozen=True)
class BlendModel:
    """weights: one for each member. They add up to 1, and mix probabilities or values."""

    schema: Schema
    members: Sequence[Member]
    weights: np.ndarray

    @cached_property
    def models(self) -> list[Model]:
        models = []
        for member in self.members:
            settings = stored_settings(member.type, member.settings)
            # Arrays may come from a coordinator, and must never make a site run a file.
            if getattr(settings, "network", None):
                raise FedtabError("A blend cannot hold a model with a `network` of one's own.")
            models.append(restorer(self.schema, settings)(member.arrays))
        return models

    def predict_each(self, features: np.ndarray) -> np.ndarray:
        """The members' predictions, along a new last axis."""
        return np.stack([model.predict(features) for model in self.models], axis=-1)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.predict_each(features) @ self.weights

    def arrays(self) -> Arrays:
        listed = [{"name": m.name, "type": m.type, "settings": m.settings} for m in self.members]
        text = np.frombuffer(json.dumps(listed).encode(), np.uint8)
        arrays = {"weights": self.weights, "members": text}
        for place, member in enumerate(self.members):
            arrays |= {f"{place}/{name}": array for name, array in member.arrays.items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, schema: Schema) -> Self:
        members = [Member(**own, arrays={}) for own in json.loads(arrays["members"].tobytes())]
        for path, array in arrays.items():
            place, slash, name = path.partition("/")
            if slash:
                members[int(place)].arrays[name] = array
        return cls(schema, members, arrays["weights"])
