"""A made-up table of mail, whose rows the service is asked to decide."""

import numpy as np
import polars as pl

from feint.io.tables import Table

_ROWS, _SPAM_SHARE = 12_000, 0.15

# How often each word appears in good mail, and in spam.
_WORDS = {
    "free": (0.05, 0.50),
    "winner": (0.003, 0.25),
    "urgent": (0.06, 0.35),
    "offer": (0.08, 0.40),
    "click": (0.10, 0.55),
    "prize": (0.002, 0.18),
    "verify": (0.04, 0.28),
    "discount": (0.05, 0.26),
    "password": (0.03, 0.16),
    "account": (0.15, 0.40),
    "invoice": (0.10, 0.18),
    "today": (0.22, 0.36),
    "meeting": (0.32, 0.02),
    "thanks": (0.50, 0.14),
    "project": (0.28, 0.03),
    "attached": (0.25, 0.10),
    "agenda": (0.12, 0.002),
    "review": (0.22, 0.08),
    "lunch": (0.09, 0.003),
    "regards": (0.40, 0.22),
}
_SENDERS = {
    "company": (0.55, 0.08),
    "webmail": (0.28, 0.40),
    "newsletter": (0.14, 0.17),
    "unknown": (0.03, 0.35),
}


def synthetic_mail(seed: int) -> Table:
    rng = np.random.default_rng(seed)
    spam = rng.random(_ROWS) < _SPAM_SHARE
    columns = {
        f"says_{word}": rng.random(_ROWS) < np.where(spam, in_spam, in_good)
        for word, (in_good, in_spam) in _WORDS.items()
    }
    senders = [rng.choice(list(_SENDERS), _ROWS, p=p) for p in np.array([*_SENDERS.values()]).T]
    age = np.round(rng.lognormal(np.where(spam, 4.8, 6.2), 1.3))
    frame = pl.DataFrame(
        {
            **columns,
            "sender": np.where(spam, senders[1], senders[0]),
            "links": rng.poisson(np.where(spam, 3.0, 1.2)),
            "account_age": np.where(rng.random(_ROWS) < 0.05, np.nan, age),
            "label": np.where(spam, "spam", "ham"),
        }
    )
    return Table("synthetic mail", frame, typed=True)
