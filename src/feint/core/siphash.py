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
def _round(state: _State) -> _State:
    a, b, c, d = state
    a, c = a + b, c + d
    b, d = _rotate(b, 13) ^ a, _rotate(d, 16) ^ c
    a, c = _rotate(a, 32) + d, c + b
    b, d = _rotate(b, 17) ^ c, _rotate(d, 21) ^ a
    return a, b, _rotate(c, 32), d


@kernel
def _absorb(state: _State, word: _Word) -> _State:
    a, b, c, d = state
    a, b, c, d = _round(_round((a, b, c, d ^ word)))
    return a ^ word, b, c, d


@kernel
def _hash_all(start: NDArray[np.uint64], data: NDArray[np.uint8], ends: Ints) -> NDArray[np.uint64]:
    hashes = np.empty(len(ends), np.uint64)
    first = 0
    for i in range(len(ends)):
        state, at = (start[0], start[1], start[2], start[3]), first
        while ends[i] - at >= 8:
            word = np.uint64(0)
            for offset in range(8):
                word |= np.uint64(data[np.uint64(at + offset)]) << np.uint64(8 * offset)
            state, at = _absorb(state, word), at + 8
        word = np.uint64(ends[i] - first) << np.uint64(56)  # the last block carries the length
        for offset in range(7):  # a fixed count compiles to straight code
            if at + offset < ends[i]:
                word |= np.uint64(data[np.uint64(at + offset)]) << np.uint64(8 * offset)
        a, b, c, d = _absorb(state, word)
        a, b, c, d = _round(_round(_round(_round((a, b, c ^ np.uint64(0xFF), d)))))
        hashes[i], first = a ^ b ^ c ^ d, ends[i]
    return hashes
