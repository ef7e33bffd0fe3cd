"""A site's side of one session with a coordinator's job: see `fedtab.sites.coordinator`.

Nothing that arrives names a file or code. A path is always made here, inside the site's folder.
"""

import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from fedtab.data.schema import Schema
from fedtab.data.shards import MANIFEST, Shards
from fedtab.data.split import held_out_sites
from fedtab.data.table import TableOrigin
from fedtab.errors import FedtabError
from fedtab.federation.client import Agent, Client, refusal
from fedtab.federation.clients import ERRORS
from fedtab.federation.messages import Connection, Message
from fedtab.files import sha256
from fedtab.ingest.site_file import Description, FileProblem, SiteFile
from fedtab.registry import FEWEST_TO_MASK
from fedtab.runs.arrays import read_arrays, write_arrays
from fedtab.runs.checkpoint import checkpoint_prefix
from fedtab.runs.client.site import Assignment, Site
from fedtab.runs.launch import TRAINING
from fedtab.settings.models import model_settings, stored_settings
from fedtab.settings.nets import names_a_file
from fedtab.settings.own_code import pinned_in, read_code, trust
from fedtab.settings.study import Name
from fedtab.sites.invitations import Invitation
from fedtab.sites.site.guard import Guard
from fedtab.sites.site.holdings import OwnFile, OwnRows
from fedtab.sites.site.matching import Matcher
from fedtab.sites.site.new_rows import prediction_parts
from fedtab.sites.site.policy import AuditLog, Ledger, Policy
from fedtab.sites.site.vault import Keeping, SignedKeys, Vault
from fedtab.sites.tables import SplitSizes
from fedtab.stamp import fingerprint

_WORK = {TRAINING: "Training", "fedtab.explain.client:parts": "Explaining"}
_CALLS = (
    *("checksum", "survey", "open_file", "describe", "check_schema", "draw_split", "use_shard"),
    *("blind_ids", "answer_ids", "keep_shared_ids", "finish_matching"),
    *("assign", "assign_prediction", "finish"),
)


@dataclass
class Host:
    """What a site's sessions share.

    survey: answers `fedtab init --federation`, given the policy and the coordinator's request.
    algorithms: the files that the operator has allowed. new_rows: a party's, to predict jointly.
    """

    invitation: Invitation
    file: OwnFile
    folder: Path
    read_policy: Callable[[], Policy]
    say: Callable[[str], None]
    survey: Callable[[OwnFile, Policy, Message], Message]
    algorithms: Sequence[Path] = ()
    new_rows: OwnFile | None = None
    threads: int = 1
    # Libraries have global state, such as torch's random numbers, so sessions take turns.
    turn: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def audit(self) -> AuditLog:
        return AuditLog(self.folder)

    def serve(self, connection: Connection) -> None:
        session = Session(self)
        try:
            with suppress(EOFError):
                while True:
                    request = connection.receive()
                    with self.turn:
                        reply = session.answer(request)
                    before = connection.bytes_moved
                    connection.send(reply)
                    refused = reply[1] if reply[0] else None
                    size = connection.bytes_moved - before
                    self.audit.note(session.run, _names_in(request), size, refused)
        finally:
            with self.turn:
                session.close()


def _names_in(request: Message) -> list[str]:
    with suppress(TypeError, LookupError):
        calls = [request["call"]] if isinstance(request, dict) else [call[1] for call in request]
        return [f"{name!s:.40}" for name in calls]
    return []


class Session:
    """Its public methods, apart from `answer` and `close`, are the site-level calls."""

    _guard: Guard

    def __init__(self, host: Host) -> None:
        self._host, self._name, self.run = host, host.invitation.name, ""
        self._agent: Agent | None = None
        self._checkpoint: Path | None = None
        self._sites: dict[Path, Site] = {}

    def answer(self, request: Message) -> Message:
        """An error's text leaves only if fedtab wrote it for that. Others may quote cells."""
        say = self._host.say
        try:
            reply = self._answer(request)
        except FileProblem as problem:
            say(f"Problem in {self._host.file.path}: {problem}")
            return refusal(FedtabError(f"{problem.public[0].upper()}{problem.public[1:]}."))
        except tuple(ERRORS.values()) as error:
            reply = refusal(error)
        except Exception as error:
            say(traceback.format_exc())
            text = (
                f"A request failed with {type(error).__name__}. The site's terminal has the rest."
            )
            return refusal(FedtabError(text))
        if reply[0]:
            say(reply[1])
        return reply

    def close(self) -> None:
        if self._agent:
            self._agent.close()
        self._agent = None

    def _answer(self, request: Message) -> Message:
        if isinstance(request, list) and self._agent:
            self._guard.check(request)
            return self._agent.answer(request)
        if not isinstance(request, dict) or request.get("call") not in _CALLS:
            raise FedtabError("It knows no such request.")
        self._policy = self._host.read_policy()
        return None, getattr(self, request["call"])(*request["arguments"])

    # The table.

    def checksum(self) -> str:
        return self._host.file.checksum()

    def survey(self, request: Message) -> Message:
        self._policy.require("survey", "`fedtab init --federation`")
        self._host.say("Answering the survey of columns.")
        return self._host.survey(self._host.file, self._policy, request)

    def open_file(self, spec: Mapping[str, Any], is_new: bool = False) -> bool:
        """Return whether it has the target."""
        if "id_column" in spec:
            self._policy.require("vertical", "a study with an `id_column`")
        own = self._host.new_rows if is_new else self._host.file
        if own is None:
            raise FedtabError("It has no rows to predict. Its `fedtab join` needs --new-rows FILE.")
        self._file = own.read(spec, self._policy, is_new)
        self._key = fingerprint(repr(spec), own.checksum(), repr(self._policy.columns))
        vars(self).pop("_matcher", None)
        return self._file.has_target

    def describe(self) -> Description:
        self._host.say("Describing the columns.")
        return self._used_rows()[0].describe(self._policy.fewest_rows)

    def check_schema(self, schema: Any, origin: TableOrigin) -> None:
        self._own_rows(schema, origin).rows()

    def draw_split(self, schema: Any, origin: TableOrigin, seed: int) -> np.ndarray:
        self._policy.require("vertical", "telling other parties the split")
        return self._own_rows(schema, origin).draw_split(seed)

    def use_shard(
        self, schema: Any, origin: TableOrigin, seed: int, part: np.ndarray | None
    ) -> SplitSizes:
        key = fingerprint(self._key, repr(schema), repr(origin["federation"]))
        folder = self._host.folder / "shards" / key / str(int(seed))
        self._names = [entry["name"] for entry in origin["federation"]["sites"]]
        if not (folder / MANIFEST).is_file():
            own = self._own_rows(schema, origin)
            is_given = own.columns is not None and part is not None
            own.write_shard(folder, part if is_given and part is not None else own.draw_split(seed))
        client = self._names.index(self._name)
        if folder not in self._sites:
            site = Site(Shards.open(folder), [client], is_simulated=False, has_secret_noise=True)
            self._sites = {folder: site}
        self._site = self._sites[folder]
        self._peers = None  # the sites on its side of the split, if others give only zeros
        if origin.get("design") == "new-site":
            held_out = held_out_sites(len(self._names), int(seed))
            self._peers = len(held_out) if client in held_out else len(self._names) - len(held_out)
        manifest, fewest = self._site.shards.manifest, self._policy.fewest_rows
        entry = manifest["clients"][client]
        counts = [count * (count >= fewest) for count in entry["counts"]]
        self._sizes = SplitSizes(
            train=entry["train"], valid=entry["valid"], test=manifest["test_rows"], counts=counts
        )
        return self._sizes

    def _own_rows(self, schema: Any, origin: TableOrigin) -> OwnRows:
        file, position = self._used_rows()
        return OwnRows(file, Schema.from_json(schema), origin, position)

    def _used_rows(self) -> tuple[SiteFile, np.ndarray]:
        """A party's are the matched ones, ordered by id. Also return their order in the file."""
        if "id_column" not in self._file.spec:
            return self._file, np.arange(len(self._file))
        if not self._matched.is_file():
            raise FedtabError("It has lost its matched ids. Run: fedtab run --forcerun preprocess")
        rows = read_arrays(self._matched)["rows"]
        return self._file.take(rows), rows.argsort().argsort()

    # Matching a vertical federation's ids.

    @property
    def _matched(self) -> Path:
        return self._host.folder / "shards" / f"matched-{self._key}.npz"

    @cached_property
    def _matcher(self) -> Matcher:
        self._host.say("Matching ids with the other parties.")
        return Matcher(self._file.ids())

    def blind_ids(self) -> np.ndarray:
        return self._matcher.blind()

    def answer_ids(self, request: np.ndarray) -> Message:
        return self._matcher.answer(request)

    def keep_shared_ids(self, response: Message) -> None:
        self._matcher.keep_shared(*response)

    def finish_matching(self) -> int:
        rows = pd.Index(self._file.ids()).get_indexer(self._matcher.shared)
        write_arrays(self._matched, {"rows": rows})
        self._host.say(
            f"{len(rows):,} of {len(self._file):,} rows have an id that all parties have."
        )
        return len(rows)

    # Assignments.

    def assign(self, asked: Assignment) -> None:
        if asked["work"] not in _WORK:
            raise FedtabError("It knows no such work.")
        is_training, site = asked["work"] == TRAINING, self._site
        own_file = self._algorithm_file(asked) if is_training else None
        self._trust_own_copies(asked)
        key = fingerprint(str(site.shards.folder), asked["checkpoint"], repr(asked["settings"]))
        self._drop_checkpoints()  # of a trial that was pruned
        self._checkpoint = checkpoint_prefix(self._host.folder / "checkpoints", key)
        assignment = asked | {
            "algorithm_file": str(own_file) if own_file else None,
            "checkpoint": str(self._checkpoint),
            "threads": self._host.threads,
        }
        self._guard_for(assignment, own_file, bool(site.shards.holdings), is_training)
        sizes = self._sizes
        rows = {"training": sizes["train"], "validation": sizes["valid"], "test": sizes["test"]}
        self._guard.admit(rows, asked["is_masked"], is_training)
        is_hidden = asked["is_masked"]
        if self._peers is not None and self._peers < FEWEST_TO_MASK:
            self._guard.admit_few_peers(rows, self._peers)
            is_hidden = False
        self._host.say(f"{_WORK[asked['work']]} {self.run or 'a trial of a search'}.")
        parts = site.parts(assignment)
        if asked["is_masked"] or any(part.is_masked for part in parts):
            parts.append(SignedKeys(parts[0].cohort, self._host.invitation, self._names))
        self._start(parts, assignment | {"is_masked": is_hidden}, is_training)

    def assign_prediction(self, asked: Assignment, schema: Any, origin: TableOrigin) -> None:
        self._names = [entry["name"] for entry in origin["federation"]["sites"]]
        self._guard_for(asked, None, is_vertical=True, is_training=False)
        own = self._own_rows(schema, origin)
        self._guard.admit({"matched": len(own.file)}, is_masked=False, is_training=False)
        self._host.say(f"Predicting {len(own.file):,} new rows with {self.run}.")
        parts = prediction_parts(own, self._guard.settings, self._run_folder(), self._host.say)
        self._start(parts, asked, is_training=False)

    def finish(self) -> None:
        if self._vault.scores and (folder := self._run_folder()):
            shown = ", ".join(f"{name} {value:.4g}" for name, value in self._vault.scores.items())
            self._host.say(f"Finished, and stored in {folder}. On this site's rows: {shown}.")
        self.close()
        self._drop_checkpoints()

    def _drop_checkpoints(self) -> None:
        if prefix := self._checkpoint:
            for path in prefix.parent.glob(f"{prefix.name}*"):
                path.unlink()

    def _guard_for(
        self, asked: Assignment, own_file: Path | None, is_vertical: bool, is_training: bool
    ) -> None:
        self.close()
        self.run = "/".join(
            map(TypeAdapter(Name).validate_python, filter(None, asked["run"].split("/")))
        )
        values = asked["type"], asked["settings"]
        settings = model_settings(*values, own_file) if is_training else stored_settings(*values)
        ledger, sites = Ledger(self._host.folder), len(self._names)
        self._guard = Guard(self._policy, ledger, settings, self.run, sites, is_vertical)

    def _start(self, parts: list[Client], assignment: Assignment, is_training: bool) -> None:
        keeping = Keeping(self._name, self._run_folder(), assignment, self._policy, is_training)
        self._vault = Vault(parts, keeping)
        self._agent = Agent(*parts, self._vault)

    def _run_folder(self) -> Path | None:
        return self._host.folder / "runs" / self.run if self.run else None

    def _trust_own_copies(self, asked: Assignment) -> None:
        """The coordinator names a network or a loss by the digest of its file."""
        for code in pinned_in(asked["settings"]).values():
            copies = [path for path in self._host.algorithms if read_code(path)[1] == code.digest]
            if not copies:
                raise FedtabError(
                    f"It runs no code from the coordinator. For the {code.key} in {code.file:.80}, "
                    "its operator must name a copy of that file: fedtab join ... --algorithm FILE"
                )
            trust(copies[0])

    def _algorithm_file(self, asked: Assignment) -> Path | None:
        """The coordinator names it by its checksum."""
        algorithm = str(asked["settings"].get("algorithm"))
        if not names_a_file(algorithm):
            return None
        for path in self._host.algorithms:
            if sha256(path) == asked["algorithm_file"]:
                return path
        raise FedtabError(
            f"It runs no code from the coordinator. For {algorithm!s:.80}, its operator must "
            "name an exact copy of that file: fedtab join ... --algorithm FILE"
        )
