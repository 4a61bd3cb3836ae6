"""SipHash-2-4 (Aumasson and Bernstein, 2012) over many short messages."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from feint.core.kernels import kernel
from feint.core.types import Ints

_Word: TypeAlias = np.uint64
_State: TypeAlias = tuple[_Word, _Word, _Word, _Word]


def siphash(key: bytes, messages: bytes, ends: Ints) -> NDArray[np.uint64]:
    """The 64-bit hash of each message under a 16-byte key. Message i stops at byte `ends[i]`."""
    k0, k1 = np.frombuffer(key, dtype="<u8")
    start = np.frombuffer(b"somepseudorandomlygeneratedbytes", dtype=">u8") ^ [k0, k1, k0, k1]
    return _hash_all(start, np.frombuffer(messages, dtype=np.uint8), np.array(ends, np.int64))


@kernel
def _rotate(word: _Word, bits: int) -> _Word:
    return (word << np.uint64(bits)) | (word >> np.uint64(64 - bits))


@kernel
def _rounds(state: _State, count: int) -> _State:
    a, b, c, d = state
    for _ in range(count):
        a, c = a + b, c + d
        b, d = _rotate(b, 13) ^ a, _rotate(d, 16) ^ c
        a, c = _rotate(a, 32) + d, c + b
        b, d = _rotate(b, 17) ^ c, _rotate(d, 21) ^ a
        c = _rotate(c, 32)
    return a, b, c, d


@kernel
def _hash_all(start: NDArray[np.uint64], data: NDArray[np.uint8], ends: Ints) -> NDArray[np.uint64]:
    hashes = np.empty(len(ends), np.uint64)
    first = 0
    for i, end in enumerate(ends):
        a, b, c, d = start[0], start[1], start[2], start[3]
        for block in range(first, end + 1, 8):
            word = np.uint64(0)
            for offset in range(min(8, end - block)):
                word |= np.uint64(data[block + offset]) << np.uint64(8 * offset)
            if end - block < 8:  # the last block carries the length in its top byte
                word |= np.uint64(end - first) << np.uint64(56)
            a, b, c, d = _rounds((a, b, c, d ^ word), 2)
            a ^= word
        a, b, c, d = _rounds((a, b, c ^ np.uint64(0xFF), d), 4)
        hashes[i] = a ^ b ^ c ^ d
        first = end
    return hashes
