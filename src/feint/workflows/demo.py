"""The demo's made-up payments, with their threat and actions as files that a user could edit."""

from pathlib import Path

import numpy as np
import polars as pl

from feint.core.atomic import save
from feint.core.errors import InputError
from feint.core.types import Bools, Floats

LABEL = "fraud"
_ROWS, _FRAUD_SHARE = 10_000, 0.04

_THREAT = """\
# What a fraudster can do. `feint threat` writes a template with every field.
delta = 1.0

# Ask for less, or take it in up to 3 payments. Each further one loses a tenth of the gain.
amount = "amount"
max_split = 3
split_cost = 0.1

# The bank measures these, so the fraudster cannot touch them.
immutable = ["account_days", "usual_amount", "payee_reports", "failed_logins", "new_payee"]

# Any other column costs 1 to change, which loses 63% of the gain.
[costs]
hour = 0.5
"""
_ACTIONS = """\
# What the bank can do with a payment, besides allowing it.
[[actions]]
name = "block"
false_alarm_cost = 20.0  # for each honest payment that is blocked,
false_alarm_share = 0.5  # and this share of its amount

[[actions]]
name = "review"
budget = 0.02  # the share of payments that analysts can look at

[[actions]]
name = "challenge"
budget = 0.1
stops = 0.6  # the share of fraud that a one-time code stops
false_alarm_cost = 0.2
"""


def write_files(folder: Path, seed: int) -> tuple[Path, Path, Path]:
    """The table, the threat and the actions. A file that a user has changed is never replaced."""
    contents = {
        folder / "payments.csv": _payments(seed).write_csv().encode(),
        folder / "threat.toml": _THREAT.encode(),
        folder / "actions.toml": _ACTIONS.encode(),
    }
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} is already there. Give --write another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        save(content, path)
    table, threat, actions = contents
    return table, threat, actions


def _payments(seed: int) -> pl.DataFrame:
    """Half of the fraud takes over old accounts, and half opens new ones."""
    rng = np.random.default_rng(seed)
    fraud = rng.random(_ROWS) < _FRAUD_SHARE
    takeover = fraud & (rng.random(_ROWS) < 0.5)

    def by_kind(honest: float, taken_over: float, opened: float) -> Floats:
        return np.select([takeover, fraud], [taken_over, opened], honest)

    def flag(honest: float, taken_over: float, opened: float) -> Bools:
        return rng.random(_ROWS) < by_kind(honest, taken_over, opened)

    usual = rng.lognormal(by_kind(3.8, 4.1, 3.4), 0.6)
    channel = np.where(flag(0.35, 0.8, 0.6), "web", np.where(flag(0.5, 0.8, 0.9), "app", "shop"))
    night = flag(0.06, 0.45, 0.25)
    return pl.DataFrame(
        {
            "amount": (usual * rng.lognormal(by_kind(0, 1.7, 1.9), 0.7)).round(2),
            "channel": channel,
            "hour": np.where(night, rng.integers(0, 6, _ROWS), rng.integers(6, 24, _ROWS)),
            "abroad": flag(0.06, 0.5, 0.3).astype(int),
            "new_payee": flag(0.2, 0.85, 0.7).astype(int),
            "account_days": rng.lognormal(by_kind(6.4, 6.8, 3.8), 1.2).round().astype(int),
            "usual_amount": usual.round(),
            "payee_reports": rng.poisson(by_kind(0.05, 0.4, 0.7)),
            "failed_logins": rng.poisson(by_kind(0.15, 1.4, 0.2)),
            LABEL: np.where(fraud, "yes", "no"),
        }
    )
