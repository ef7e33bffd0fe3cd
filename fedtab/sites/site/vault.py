"""Client objects that replace some operations at a real site, so that less leaves it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from fedtab.errors import FedtabError
from fedtab.federation.client import Client, Cohort, Keys, Operations
from fedtab.federation.learner import Arrays, Details, ReceivedModel, joined_details
from fedtab.federation.messages import Message
from fedtab.files import write_json
from fedtab.runs.arrays import read_arrays, write_arrays
from fedtab.runs.client.scoring import Scorer
from fedtab.runs.client.site import Assignment
from fedtab.runs.decision import Recalibration, store_recalibration
from fedtab.runs.model import ARRAYS, DESCRIPTION, write_model
from fedtab.sites.invitations import Invitation
from fedtab.sites.site.holdings import schema_at_site
from fedtab.sites.site.policy import Policy

AT_SITE = "at_site"  # the only array of a model that stayed at its site
SCORES, THRESHOLDS = "scores.json", "thresholds.npz"
FORMAT_VERSION = 1
_SIGNED = b"fedtab mask key"


class SignedKeys(Keys):
    """Each mask key is signed with its site's certificate, so the hub cannot put in its own."""

    def __init__(self, cohort: Cohort, invitation: Invitation, sites: Sequence[str]) -> None:
        super().__init__(cohort)
        self._invitation, self._sites = invitation, sites

    def public_key(self, client: int) -> Message:
        key, invitation = super().public_key(client), self._invitation
        self._own = key
        proof = invitation.certificate, invitation.sign(_SIGNED + key.tobytes())
        return [key, *(np.frombuffer(part, np.uint8) for part in proof)]

    def use_keys(self, public_keys: Sequence[Message]) -> None:
        signers = [
            self._invitation.signer(
                certificate.tobytes(), signature.tobytes(), _SIGNED + key.tobytes()
            )
            for key, certificate, signature in public_keys
        ]
        keys = [key for key, *_ in public_keys]
        is_own = signers == list(self._sites) and (keys[self.cohort.numbers[0]] == self._own).all()
        if not is_own or len(set(signers)) < len(signers):
            raise FedtabError("The mask keys are not those of the study's sites.")
        super().use_keys(keys)


@dataclass(frozen=True)
class Keeping:
    """folder: the run's at this site. None for a search's trial, of which nothing is kept."""

    site: str
    folder: Path | None
    assignment: Assignment
    policy: Policy
    is_training: bool


class Vault(Client):
    """Stores the models and scores of a run. Personal models and a party's thresholds stay here."""

    _REPLACED: ClassVar[Operations] = {
        "personal_model": "each",
        "serve_model": "nothing",
        "serve_own_model": "each",
        "recalibrate": "nothing",
        "own_scores": "each",
        "own_valid_scores": "each",
        "own_parts": "each",
        "report_details": "each",
        "cuts": "each",
        "bin_staged_rows": "each",
    }

    def __init__(self, parts: Sequence[Client], keeping: Keeping) -> None:
        super().__init__(parts[0].cohort)
        self._keeping, self.scores = keeping, dict[str, float]()
        self._inner: dict[str, Any] = {n: getattr(p, n) for p in parts for n in p.operations}
        self.operations = {n: r for n, r in self._REPLACED.items() if n in self._inner}  # type: ignore[misc]
        # Under masks, only the coordinator can tell whether a group is small overall.
        for part in parts:
            if isinstance(part, Scorer) and not keeping.assignment["is_masked"]:
                part.fewest_rows = keeping.policy.fewest_rows

    def personal_model(self, client: int) -> Arrays | None:
        if (arrays := self._inner["personal_model"](client)) is None:
            return None
        self._store(arrays)
        return {AT_SITE: np.array(True)}

    def serve_model(self, arrays: Arrays) -> None:
        if AT_SITE in arrays:
            arrays = self._stored(ARRAYS)
        elif self._keeping.is_training:
            self._store(arrays)
        self._inner["serve_model"](arrays)

    def serve_own_model(self, client: int, arrays: Arrays | None) -> None:
        self._inner["serve_own_model"](client, arrays and self._stored(ARRAYS))

    def own_scores(self, client: int) -> dict[str, float]:
        self.scores = self._inner["own_scores"](client)
        if folder := self._keeping.folder:
            write_json(folder / SCORES, {"format_version": FORMAT_VERSION, **self.scores})
        return self._if_allowed(self.scores, "test_rows")

    def own_valid_scores(self, client: int) -> dict[str, float]:
        return self._if_allowed(self._inner["own_valid_scores"](client), "valid_rows")

    def own_parts(self, client: int) -> list[dict[str, Any]]:
        policy, parts = self._keeping.policy, self._inner["own_parts"](client)
        return [
            p for p in parts if "own-scores" in policy.allow and p["rows"] >= policy.fewest_rows
        ]

    def recalibrate(self, intercept: float, slope: float) -> None:
        self._inner["recalibrate"](intercept, slope)
        if (folder := self._keeping.folder) and (folder / DESCRIPTION).is_file():
            store_recalibration(folder, Recalibration(float(intercept), float(slope)))

    def report_details(self, client: int) -> Details:
        details = self._inner["report_details"](client)
        if "own-scores" in self._keeping.policy.allow:
            return details
        note = f"{self._keeping.site} keeps its own scores to itself, by its policy's rule `allow`."
        return joined_details(details, {"warnings": [note]})

    def cuts(self, client: int) -> Message:
        """The stored model gets stand-ins, with which it could not predict."""
        tables = self._inner["cuts"](client)
        if folder := self._keeping.folder:
            write_arrays(folder / THRESHOLDS, {str(column): table for column, table in tables})
        return [(column, np.zeros_like(table)) for column, table in tables]

    def bin_staged_rows(self, client: int, count: int, own: Message) -> None:
        tables = self._stored(THRESHOLDS) if own else {}
        real = [(position, column, tables[str(column)]) for position, column, _ in own]
        self._inner["bin_staged_rows"](client, count, real)

    def _if_allowed(self, scores: dict[str, float], rows: str) -> dict[str, float]:
        policy = self._keeping.policy
        is_shown = "own-scores" in policy.allow and scores[rows] >= policy.fewest_rows
        return scores if is_shown else {rows: scores[rows]}

    def _store(self, arrays: Arrays) -> None:
        if folder := self._keeping.folder:
            asked, schema = (
                self._keeping.assignment,
                schema_at_site(self.schema, self._keeping.site),
            )
            model = ReceivedModel(arrays, restore=NotImplemented)
            write_model(folder, model, asked["type"], asked["settings"], schema)

    def _stored(self, name: str) -> Arrays:
        folder = self._keeping.folder
        if folder is None or not (folder / name).is_file():
            raise FedtabError("It no longer has its part of this run's model. Train the run again.")
        return read_arrays(folder / name)
