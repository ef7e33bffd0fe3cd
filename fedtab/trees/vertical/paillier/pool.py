"""The functions of `pairs`, shared among one process for each of a job's threads.

Nearly all the work is single multiplications of a few microseconds. gmpy2 can release the
interpreter's lock for each, but handing the lock over takes longer, so threads would not help.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from fedtab.federation.messages import Message
from fedtab.federation.processes import ChildProcess
from fedtab.trees.vertical.paillier import pairs, worker


class Pool:
    """With one thread, this process does the work. Workers start when they are first needed."""

    def __init__(self, threads: int) -> None:
        self._count = threads
        self._workers: list[ChildProcess] = []
        self.peak_mb = 0.0  # of all workers together

    def encrypt(self, secret: Sequence[int], plain: np.ndarray) -> np.ndarray:
        parts = np.array_split(plain, self._count)
        return self._run(pairs.encrypt, [{"secret": secret, "pairs": part} for part in parts])

    def decrypt(self, secret: Sequence[int], ciphertexts: np.ndarray) -> np.ndarray:
        parts = np.array_split(ciphertexts, self._count)
        return self._run(pairs.decrypt, [{"secret": secret, "ciphertexts": part} for part in parts])

    def add(
        self, modulus: int, ciphertexts: np.ndarray, members: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        starts = np.append(0, sizes.cumsum())
        # In multiplications: one per member, and about two slots' bits to pack and refresh a sum.
        work = starts + 2 * pairs.SLOT_BITS * np.arange(len(starts))
        cuts = np.searchsorted(work, work[-1] * np.arange(self._count) // self._count)
        cuts -= cuts % pairs.slots(modulus)  # only the last ciphertext may have unused slots
        tasks = []
        for first, stop in pairwise([*cuts.tolist(), len(sizes)]):
            own = members[starts[first] : starts[stop]]
            is_used = np.bincount(own, minlength=len(ciphertexts)) > 0
            places = (is_used.cumsum() - 1).astype(np.uint32)
            used = {"ciphertexts": ciphertexts[is_used], "members": places[own]}
            tasks.append({"modulus": modulus, "sizes": sizes[first:stop], **used})
        return self._run(pairs.add, tasks)

    def close(self) -> None:
        for process in self._workers:
            process.close()

    def _run(self, function: Callable[..., np.ndarray], tasks: Sequence[Message]) -> np.ndarray:
        if self._count == 1:
            return function(**tasks[0])
        while len(self._workers) < self._count:
            self._workers.append(ChildProcess("An encrypting process", worker.__name__))
        for process, task in zip(self._workers, tasks, strict=True):
            process.send([function.__name__, task])
        results, peaks = zip(*(process.receive() for process in self._workers), strict=True)
        self.peak_mb = sum(peaks)
        return np.concatenate(results)
