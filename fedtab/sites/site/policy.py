"""A site's rules, and its books: the privacy budget that it has spent, and what it was asked."""

import json
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NoReturn

from pydantic import Field

from fedtab.errors import FedtabError
from fedtab.files import read_versioned, write_json, write_text
from fedtab.registry import FEWEST_TO_MASK
from fedtab.settings.base import Integer, Number, Settings
from fedtab.settings.datasets import Texts

POLICY, LEDGER, AUDIT = "policy.yaml", "ledger.json", "audit.jsonl"
FORMAT_VERSION = 1

Kind = Literal["survey", "own-scores", "models", "vertical", "rows"]


class Policy(Settings):
    """policy.yaml, beside this module, explains the rules."""

    columns: Literal["all"] | Texts = "all"
    allow: tuple[Kind, ...] = ("survey", "own-scores")
    fewest_rows: Integer = Field(default=5, ge=1, le=1_000_000)
    masks: Literal["when-possible", "always", "optional"] = "when-possible"
    epsilon_budget: Number | None = Field(default=None, ge=0)

    def require(self, kind: Kind, what: str) -> None:
        if kind not in self.allow:
            refuse("allow", f"{what} needs '{kind}' in it")

    def require_rows(self, rows: int, what: str) -> None:
        if 0 < rows < self.fewest_rows:
            refuse("fewest_rows", f"it has fewer than {self.fewest_rows} {what}")

    def require_masks(self, sites: int, terms: int) -> None:
        """terms: in the masked sum that is asked for; 1 if it has no masks."""
        is_required = self.masks == "always" or (
            self.masks != "optional" and sites >= FEWEST_TO_MASK
        )
        if is_required and terms < FEWEST_TO_MASK:
            refuse("masks", f"its terms must be masked among at least {FEWEST_TO_MASK} sites")


def refuse(rule: str, why: str) -> NoReturn:
    raise FedtabError(f"Refused by the rule `{rule}` of the site's {POLICY}: {why}.")


def write_default_policy(path: Path, allow: Sequence[str]) -> None:
    kinds = ", ".join(dict.fromkeys([*Policy().allow, *allow]))
    text = Path(__file__).with_name(POLICY).read_text(encoding="utf-8")
    write_text(path, text.replace("allow: [survey, own-scores]", f"allow: [{kinds}]"))


class Ledger:
    """Every attempt at a private run is charged in full, because each draws new noise."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / LEDGER

    def entries(self) -> list[dict[str, Any]]:
        if not self._path.exists():
            return []
        try:
            return read_versioned(self._path, FORMAT_VERSION)["runs"]
        except (FedtabError, KeyError) as error:  # starting again at 0 would be no cure
            raise FedtabError(f"The site's {LEDGER} is damaged. Restore it.") from error

    def spent(self) -> float:
        return sum(entry["epsilon"] for entry in self.entries())

    def require_room(self, epsilon: float | None, budget: float | None) -> None:
        if budget is None:
            return
        if epsilon is None:
            refuse("epsilon_budget", "only runs with `epsilon` are served")
        if (spent := self.spent()) + epsilon > budget * (1 + 1e-9):
            refuse(
                "epsilon_budget", f"{spent:g} of {budget:g} is spent, and this needs {epsilon:g}"
            )

    def charge(self, run: str, epsilon: float, delta: float, budget: float | None) -> None:
        self.require_room(epsilon, budget)
        runs = [*self.entries(), {"time": _now(), "run": run, "epsilon": epsilon, "delta": delta}]
        totals = {key: sum(entry[key] for entry in runs) for key in ("epsilon", "delta")}
        write_json(self._path, {"format_version": FORMAT_VERSION, **totals, "runs": runs})


class AuditLog:
    """One line of JSON for each request. It is only ever appended to."""

    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / AUDIT, threading.Lock()

    def note(self, run: str, calls: Sequence[str], reply_bytes: int, refusal: str | None) -> None:
        line = {"format_version": FORMAT_VERSION, "time": _now(), "run": run, "calls": calls}
        line |= {"reply_bytes": reply_bytes} | ({"refusal": refusal} if refusal else {})
        with self._lock, self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
