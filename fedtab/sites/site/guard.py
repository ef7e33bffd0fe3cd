"""Holding each request of an assignment to the site's policy."""

from collections.abc import Sequence
from dataclasses import dataclass

from fedtab.federation.messages import Message
from fedtab.settings.base import ModelSettings
from fedtab.settings.nets import NetSettings, role_in
from fedtab.settings.trees import SAFE_KEY_BITS, BoostingSettings
from fedtab.sites.site.policy import Kind, Ledger, Policy, refuse

# Replies of single sites that say nothing of their rows, or that the vault has emptied.
_HARMLESS = {
    *("public_key", "public_modulus", "save_checkpoint", "has_checkpoint", "report_details"),
    *("predicts_jointly", "serve_own_model", "personal_model", "own_scores", "cuts"),
    *("bin_staged_rows", "own_valid_scores", "own_parts"),
}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("own_rows", "boost", "own_message"), "models"),
    **dict.fromkeys(("find_bins", "histograms", "sides", "staged_sides", "decrypt"), "vertical"),
    **dict.fromkeys(("gradients", "undeclared_ranges"), "rows"),
}
_WHAT = {
    "undeclared_ranges": "a private run without `bounds` for every numeric column",
    "gradients": f"sending gradients without `encryption` of {SAFE_KEY_BITS} bits",
}


def _reads_rows_without_noise(call: Message) -> bool:
    _, operation, arguments, *_ = call
    if operation == "stage_rows":
        return list(arguments) != ["test"]
    return operation in ("count_training_values", "sum_training_values")


@dataclass
class Guard:
    """sites: how many give terms to a sum. A party's sums are its own, so there it is 1."""

    policy: Policy
    ledger: Ledger
    settings: ModelSettings
    run: str
    sites: int
    is_vertical: bool
    _is_charged: bool = False

    @property
    def epsilon(self) -> float | None:
        return self.settings.epsilon if isinstance(self.settings, BoostingSettings) else None

    def admit(self, rows: dict[str, int], is_masked: bool, is_training: bool) -> None:
        """Refuse early what its requests would be refused for. rows: by the part of the split."""
        self.ledger.require_room(self.epsilon if is_training else None, self.policy.epsilon_budget)
        if not self.is_vertical:
            self.policy.require_masks(self.sites, self.sites if is_masked else 1)
        for part, count in rows.items():
            if not is_masked or part == "training":
                self.policy.require_rows(count, f"{part} rows")

    def admit_few_peers(self, rows: dict[str, int], peers: int) -> None:
        """Under `split: new-site`, where too few sites share its side for masks to hide it."""
        self.policy.require_masks(peers, peers)
        if rows["test"]:
            self.policy.require(
                "own-scores", f"testing on {peers} held-out site{'s' * (peers > 1)}"
            )
        for part, count in rows.items():
            self.policy.require_rows(count, f"{part} rows")

    def check(self, request: Sequence[Message]) -> None:
        call, operation, _, *masking = request[-1]
        if self.epsilon and any(map(_reads_rows_without_noise, request)):
            refuse("epsilon_budget", "a private run may score only the test rows")
        if call == "sum":
            self._check_sum(masking[0])
        elif operation == "quantised_update":  # a term of an unmasked sum, in another form
            self._check_sum(None)
        elif operation not in _HARMLESS:
            if (kind := self._kind_of(operation)) is None:
                refuse("allow", f"it knows no reply `{operation!s:.40}`")
            self.policy.require(kind, _WHAT.get(operation, f"the reply `{operation}`"))

    def _check_sum(self, masking: Message) -> None:
        if not self.is_vertical:
            members = masking and set(masking[1] or range(self.sites)) & set(range(self.sites))
            self.policy.require_masks(self.sites, len(members) if members else 1)
        if (epsilon := self.epsilon) and not self._is_charged:
            assert isinstance(self.settings, BoostingSettings)
            delta = 0.0 if self.settings.mechanism == "laplace" else self.settings.delta
            self.ledger.charge(self.run, epsilon, delta, self.policy.epsilon_budget)
            self._is_charged = True

    def _kind_of(self, operation: str) -> Kind | None:
        settings = self.settings
        if isinstance(settings, NetSettings):
            is_per_row = role_in(settings).sends == "representations"
            return "rows" if is_per_row else _KINDS.get(operation)
        is_safe = getattr(settings, "encryption", None) and settings.key_bits >= SAFE_KEY_BITS  # type: ignore[attr-defined]
        return "vertical" if operation == "gradients" and is_safe else _KINDS.get(operation)
