"""Client code: the checks of what an algorithm returns and logs, since it may be a user's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fedtab.errors import FedtabError

_FLOATS = (torch.float16, torch.float32, torch.float64)
_WHOLE = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)

Sent = Tensor | Sequence[Tensor]  # a message for each client of a stack


def require_messages(sent: Any, clients: int, algorithm: str) -> None:
    if found := _fault(sent, clients):
        raise FedtabError(
            f"{algorithm}: `send` should return a tensor with a row for each client of the stack "
            f"({clients} here), or a list with a tensor for each, but it returned {found}."
        )


def as_terms(sent: Sent, shapes: set[torch.Size], algorithm: str) -> Tensor:
    """Terms of a sum, [clients, ...]. shapes: those of the round so far, to which it adds."""
    shapes |= {sent.shape[1:]} if isinstance(sent, Tensor) else {own.shape for own in sent}
    if len(shapes) > 1:
        first, second, *_ = sorted(map(list, shapes))
        raise FedtabError(
            f"{algorithm}: `send` should return the same shape for every client, since the server "
            f'gets their sum, but it returned {first} and {second}. Or set `sends = "updates"`.'
        )
    terms = sent if isinstance(sent, Tensor) else torch.stack(list(sent))
    return terms if terms.is_floating_point() else terms.long()  # their sum needs the room


def require_models(models: Any, shape: list[int], algorithm: str) -> None:
    if not isinstance(models, Tensor) or list(models.shape) != shape:
        raise FedtabError(
            f"{algorithm}: `personalise` should return a model for each client of the stack, a "
            f"tensor of shape {shape}."
        )


def as_figures(
    name: str, logged: Any, declared: Sequence[str], clients: int, algorithm: str
) -> np.ndarray:
    """An entry of the clients' `log`, as float64 [clients]."""
    if name not in declared:
        raise FedtabError(
            f"{algorithm}: the clients log '{name}', which `client_logs` lacks. Name it there, so "
            "that the server expects it."
        )
    try:
        return torch.as_tensor(logged, dtype=torch.float64).reshape(clients).numpy(force=True)
    except (TypeError, ValueError, RuntimeError):
        raise FedtabError(
            f"{algorithm}: the clients' `log['{name}']` should hold one number for each client of "
            f"the stack ({clients} here)."
        ) from None


def _fault(sent: Any, clients: int) -> str | None:
    if isinstance(sent, Tensor):
        if sent.shape[:1] != (clients,):
            return f"a tensor of shape {list(sent.shape)}"
    elif not isinstance(sent, list | tuple):
        return f"an object of type {type(sent).__name__}"
    elif len(sent) != clients:
        return f"a list of {len(sent)}"
    for own in [sent] if isinstance(sent, Tensor) else sent:
        if not isinstance(own, Tensor):
            return f"a list that holds a {type(own).__name__}"
        if own.dtype not in _FLOATS + _WHOLE:
            return f"numbers of type {own.dtype}, which no message can hold"
    return None
