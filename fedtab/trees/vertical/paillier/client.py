"""Gradients under the label holder's Paillier key. The other parties add them without seeing them.

Sums are exact, so the trees are those of plain gradients. The key lasts for one job, never leaves
the label holder, and is stored nowhere.
"""

from typing import ClassVar

import numpy as np

from fedtab.federation.client import Cohort, Operations
from fedtab.federation.learner import Details
from fedtab.federation.messages import Message
from fedtab.settings.trees import SAFE_KEY_BITS, JointSettings
from fedtab.trees.vertical.client import PartyClient, Share
from fedtab.trees.vertical.paillier.keys import draw_prime
from fedtab.trees.vertical.paillier.pool import Pool


class EncryptingParty(PartyClient):
    """A cell of more than two numbers, as in a forest with many classes, is several pairs."""

    operations: ClassVar[Operations] = {**PartyClient.operations, "use_modulus": "nothing"}
    of_the_label_holder: ClassVar[Operations] = {
        **PartyClient.of_the_label_holder,
        "public_modulus": "each",
        "decrypt": "each",
    }

    def __init__(self, cohort: Cohort, settings: JointSettings) -> None:
        super().__init__(cohort, settings)
        self._pool, self._key_bits = Pool(cohort.threads), settings.key_bits
        self._rows = len(cohort.shards[0].train)

    def public_modulus(self, client: int) -> np.ndarray:
        """Draw the label holder's key, and return its public half."""
        (p, p_root), (q, q_root) = draw_prime(self._key_bits // 2), draw_prime(self._key_bits // 2)
        self._secret = (p, p_root, q, q_root)
        return np.frombuffer((p * q).to_bytes(self._key_bits // 8), np.uint8)

    def use_modulus(self, modulus: np.ndarray) -> None:
        self._modulus = int.from_bytes(modulus.tobytes())

    def gradients(self, client: int) -> Message:
        """Which rows are in the root, unless all are, and their encrypted terms."""
        self._pairs, rows = self._as_pairs(), self.train.members(0)
        in_root = None if len(rows) == self._rows else np.packbits(self.terms[1] != 0)
        return [in_root, *(self._pool.encrypt(self._secret, pairs[rows]) for pairs in self._pairs)]

    def use_gradients(self, *terms: Message) -> None:
        in_root, *self._ciphertexts = terms
        is_in = np.ones(self._rows) if in_root is None else np.unpackbits(in_root, count=self._rows)
        self._place = (np.cumsum(is_in != 0) - 1).astype(np.uint32)
        if not self.has_labels:
            self.start_routing(is_in != 0)

    def histograms(
        self, client: int, nodes: np.ndarray, sampled: np.ndarray | None, outputs: int
    ) -> Message:
        """From another party: the bins left out, a bit for each cell with a sum, and those sums."""
        if client == 0:
            return super().histograms(client, nodes, sampled, outputs)
        bins = self.parties[client].tables[0]
        fullest, rows, sizes = self._group_rows(bins, self.share(client, nodes, sampled))
        sums = [
            self._pool.add(self._modulus, ciphertexts, self._place[rows], sizes[sizes > 0])
            for ciphertexts in self._ciphertexts
        ]
        return [fullest, np.packbits(sizes > 0), *sums]

    def decrypt(
        self, client: int, entries: np.ndarray, widths: np.ndarray, *reply: np.ndarray
    ) -> np.ndarray:
        """Turn a party's `histograms` into cells. entries, widths: each one's node and bins."""
        fullest, bits, *sums = reply
        summed, offsets = np.flatnonzero(np.unpackbits(bits)), widths.cumsum() - widths
        cells = np.zeros((widths.sum(), len(sums), 2), np.int64)
        for pair, ciphertexts in enumerate(sums):
            cells[summed, pair] = self._pool.decrypt(self._secret, ciphertexts)[: len(summed)]
        nodes, node_of_entry = np.unique(entries, return_inverse=True)
        totals = np.stack([self._pairs[:, self.train.members(n)].sum(axis=1) for n in nodes])
        cells[offsets + fullest] = totals[node_of_entry] - np.add.reduceat(cells, offsets)
        return cells.reshape(len(cells), -1)[:, : self.tally.form.outputs + 1]

    def details(self) -> Details:
        details: Details = {"worker_peak_mb": self._pool.peak_mb}
        if self._key_bits < SAFE_KEY_BITS:
            details["warnings"] = [
                f"A Paillier key of {self._key_bits} bits is too short to protect the labels. "
                f"Use at least {SAFE_KEY_BITS}, except to compare speeds."
            ]
        return details

    def close(self) -> None:
        self._pool.close()
        super().close()

    def _as_pairs(self) -> np.ndarray:
        """What each row adds to its cell, as int64 [pairs, rows, 2]."""
        (response, weight, output), outputs = self.terms, self.tally.form.outputs
        numbers = np.zeros((len(weight), outputs // 2 * 2 + 2), np.int64)
        numbers[np.arange(len(weight)), output if outputs > 1 else 0] = response
        numbers[:, outputs] = weight
        return numbers.reshape(len(weight), -1, 2).swapaxes(0, 1)

    def _group_rows(self, table: np.ndarray, share: Share) -> tuple[np.ndarray, ...]:
        """Sort each histogram's rows by bin, leaving out its fullest bin, which the others imply.

        Return those bins, the rows laid end to end, and how many of them each cell has.
        """
        fullest = np.empty(len(share.nodes), np.uint8)
        members, sizes = [], []
        for entry, (node, column) in enumerate(zip(share.nodes, share.columns, strict=True)):
            rows = self.train.members(node)
            bins = table[rows, column]
            counts = np.bincount(bins, minlength=share.widths[entry])
            fullest[entry] = counts.argmax()
            counts[fullest[entry]] = 0
            is_kept = bins != fullest[entry]
            members.append(rows[is_kept][bins[is_kept].argsort(kind="stable")])
            sizes.append(counts)
        return fullest, np.concatenate(members), np.concatenate(sizes)


def start(cohort: Cohort, settings: JointSettings) -> EncryptingParty:
    return EncryptingParty(cohort, settings)
