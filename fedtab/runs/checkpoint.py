"""The server's checkpoint, by which a run goes on after a kill as if nothing had happened.

Each side saves its own state. Clients save first, and keep their previous file until the server
has saved too. So wherever a kill falls, the clients still have the round that the server has.
"""

import json
import logging
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np

from fedtab.federation.clients import Clients, Traffic
from fedtab.federation.learner import Learner
from fedtab.federation.rounds import Progress, RoundResult
from fedtab.runs.arrays import read_if_whole, write_arrays

log = logging.getLogger(__name__)

SHORTEST_PAUSE, LONGEST_PAUSE = 2.0, 60.0  # seconds between saves
PAUSE_PER_SAVING_TIME = 50  # holds saving to 2% of a run, however slow the disk
PROGRESS = "checkpoint/progress"


def checkpoint_prefix(folder: Path, key: str) -> Path:
    """What the names of both sides' files start with. key: names the settings, code and data."""
    return folder / f"checkpoint-{key}"


def remove_checkpoints(folder: Path) -> None:
    for path in folder.glob("*checkpoint-*.npz"):
        path.unlink()


class Checkpoint:
    def __init__(self, prefix: Path, learner: Learner, clients: Clients) -> None:
        self._path, self._learner, self._clients = Path(f"{prefix}.npz"), learner, clients
        self.due = time.monotonic() + SHORTEST_PAUSE

    def resume(self) -> Progress | None:
        clients, arrays = self._clients, read_if_whole(self._path)
        if arrays is None:
            return None
        saved = json.loads(arrays.pop(PROGRESS).tobytes())
        traffic, savers = Traffic(**saved.pop("traffic")), saved.pop("savers")
        progress = Progress(**{**saved, "history": [RoundResult(**r) for r in saved["history"]]})
        number = progress.history[-1].round
        with clients.uncounted():
            is_agreed = all(clients.gather("has_checkpoint", number, to=savers))
        if not is_agreed:
            log.warning(
                "A client lacks its checkpoint of round %d, so the run starts again", number
            )
            return None
        clients.tell("resume_checkpoint", number, to=savers)
        self._learner.resume(arrays)
        clients.traffic = traffic
        log.info("resumed from round %d", number)
        return progress

    def save_if_due(self, progress: Progress) -> None:
        clients, started = self._clients, time.monotonic()
        if started < self.due:
            return
        clients.settle()
        if progress.diverged:
            return
        number = progress.history[-1].round
        content = asdict(progress) | {"traffic": asdict(clients.traffic)}
        with clients.uncounted():
            content["savers"] = np.flatnonzero(clients.gather("save_checkpoint", number)).tolist()
            saved = np.frombuffer(json.dumps(content).encode(), np.uint8)
            write_arrays(self._path, {**self._learner.state(), PROGRESS: saved})
            clients.tell("drop_other_checkpoints", number)
        now = time.monotonic()
        pause = np.clip(progress.seconds / 10, SHORTEST_PAUSE, LONGEST_PAUSE)
        self.due = now + max(pause, PAUSE_PER_SAVING_TIME * (now - started))
