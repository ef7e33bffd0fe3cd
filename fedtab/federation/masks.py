"""Client code for secure aggregation: pairwise masks that cancel in a sum.

Bonawitz et al. 2017, Practical Secure Aggregation for Privacy-Preserving Machine Learning, without
its recovery from dropouts. In a large sum a client pairs only with its neighbours on a ring, so
that the work grows with the number of clients and not with its square.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

MOST_PEERS = 16  # the honest clients' sum stays whole while fewer than this many collude
_WORDS_AT_ONCE = 2**14  # a piece of a stream stays in the processor's cache
_ZEROS = memoryview(bytes(8 * _WORDS_AT_ONCE))


@lru_cache(2**12)
def peers_of(place: int, members: int) -> tuple[int, ...]:
    """The places in a sum with which the member at `place` shares masks."""
    reach = range(-MOST_PEERS // 2, MOST_PEERS // 2 + 1)
    return tuple(sorted({(place + step) % members for step in reach} - {place}))


class Masks:
    """Some clients' secret keys, fresh from the system's randomness and never stored."""

    public_keys: np.ndarray  # of every client in the federation, uint8 [clients, 32]

    def __init__(self, clients: Sequence[int]) -> None:
        self._secrets = {client: X25519PrivateKey.generate() for client in clients}
        self._stream = lru_cache(4 * MOST_PEERS * len(clients))(self._agree)
        self._piece = np.empty(_WORDS_AT_ONCE + 2, np.uint64)  # a cipher wants a block to spare

    def public_key(self, client: int) -> np.ndarray:
        return np.frombuffer(self._secrets[client].public_key().public_bytes_raw(), np.uint8)

    def apply(self, words: np.ndarray, number: int, members: Sequence[int], place: int) -> None:
        """Mask, in place, the uint64 `words` that one of the `members` gives to sum `number`."""
        client, piece = members[place], self._piece.data.cast("B")
        streams = []
        for peer in peers_of(place, len(members)):
            stream = self._stream(client, members[peer])
            stream.reset_nonce(number.to_bytes(8) + bytes(8))  # the low half counts blocks
            streams.append((stream, np.add if peer > place else np.subtract))
        for first in range(0, len(words), _WORDS_AT_ONCE):
            part = words[first : first + _WORDS_AT_ONCE]
            zeros, mask = _ZEROS[: part.nbytes], self._piece[: len(part)]
            for stream, combine in streams:
                stream.update_into(zeros, piece)
                combine(part, mask, out=part)

    def _agree(self, client: int, peer: int) -> Any:
        """The AES-256 stream that `client` derives from its own secret and `peer`'s public key."""
        public = X25519PublicKey.from_public_bytes(self.public_keys[peer].tobytes())
        both = self.public_keys[sorted((client, peer))].tobytes()
        derivation = HKDF(SHA256(), length=32, salt=None, info=b"fedtab masks" + both)
        key = derivation.derive(self._secrets[client].exchange(public))
        return Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()
