"""Private set intersection, by OpenMined's library: parties learn only which ids they share.

One party blinds its ids with a secret key. Another blinds them again with its own, and adds its own
blinded ids. The first can then remove its key and compare. Both learn how many ids the other has.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fedtab.errors import FedtabError
from fedtab.federation.messages import Message


class Matcher:
    """shared: the party's ids that have not yet been ruled out."""

    def __init__(self, ids: Sequence[str]) -> None:
        try:
            import private_set_intersection.python as psi
        except ImportError as error:
            cure = "install the extra fedtab[vertical-sites]"
            raise FedtabError(
                f"Matching ids needs a library that this site lacks; {cure}"
            ) from error
        self._psi: Any = psi
        self.shared = sorted(ids)

    def blind(self) -> np.ndarray:
        self._asker = self._psi.client.CreateWithNewKey(True)
        # In a secret order, since the order of ids may tell of the rows.
        self._asked = np.random.default_rng().permutation(self.shared).tolist()
        return _sent(self._asker.CreateRequest(self._asked))

    def answer(self, request: np.ndarray) -> Message:
        psi, blinded = self._psi, _received(self._psi.Request, request)
        answerer, count = psi.server.CreateWithNewKey(True), len(blinded.encrypted_elements)
        # The raw form has no false positives, and is sorted by the blinded values.
        own = answerer.CreateSetupMessage(0.0, count, self.shared, psi.DataStructure.RAW)
        return [_sent(own), _sent(answerer.ProcessRequest(blinded))]

    def keep_shared(self, theirs: np.ndarray, response: np.ndarray) -> None:
        setup, answered = (
            _received(self._psi.ServerSetup, theirs),
            _received(self._psi.Response, response),
        )
        self.shared = sorted(self._asked[i] for i in self._asker.GetIntersection(setup, answered))


def _sent(message: Any) -> np.ndarray:
    return np.frombuffer(message.SerializeToString(), np.uint8)


def _received(kind: Any, data: np.ndarray) -> Any:
    return kind.FromString(data.tobytes())
