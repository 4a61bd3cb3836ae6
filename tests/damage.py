"""Seeded damage to files. FEINT_TRIALS asks for a longer search."""

import os

TRIALS = int(os.environ.get("FEINT_TRIALS", 40))
SPLINTERS = [
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"{",
    b"[",
    b"\\ud800",
    b"9" * 30,
    b"-",
]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(content) + 1)
        end = at + rng.choice([1, 1, 4, 30])
        match rng.randrange(6):
            case 0:
                del content[at:]
            case 1:
                del content[at:end]
            case 2:
                content[at:at] = content[at:end]
            case 3:
                content[at:at] = rng.choice(SPLINTERS)
            case _:
                content[at:end] = rng.randbytes(len(content[at:end]))
    return bytes(content)
