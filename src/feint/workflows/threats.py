"""The threat that a command's options describe, and a template for its file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import scipy.sparse as sp

from feint.core.errors import listed
from feint.data import inputs
from feint.data.inference import infer
from feint.data.observed import OneHot
from feint.data.one_hot import one_hot_groups
from feint.data.schema import Kind, Schema
from feint.data.table_options import TableOptions
from feint.game.moves import Moves
from feint.game.threat import Threat, only_columns
from feint.io.tables import Table, blaming
from feint.workflows.sample import completed, feature_columns


@dataclass(frozen=True)
class ThreatOptions:
    file: Path | None = None
    deltas: tuple[float, ...] = ()
    adaptive_share: float | None = None
    amount: str | None = None

    def threats(self, defaults: tuple[Threat, ...]) -> tuple[Threat, ...]:
        """The file's threat or else the defaults, each at every δ that was given."""
        threats = list(defaults) if self.file is None else [Threat.from_toml(self.file)]
        if self.adaptive_share is not None:
            threats = [replace(threat, adaptive_share=self.adaptive_share) for threat in threats]
        if self.amount is not None:
            threats = [replace(threat, amount=self.amount) for threat in threats]
        if self.deltas:
            threats = [replace(threat, delta=delta) for threat in threats for delta in self.deltas]
        return tuple(threat for k, threat in enumerate(threats) if threat not in threats[:k])


def suited(threat: Threat, schema: Schema, options: TableOptions, source: object) -> Threat:
    """The threat over a model's own columns, with a column of attack values locked by default."""
    features = set(schema.inputs or ())
    others = set(options.not_features) - features
    threat = only_columns(threat, lambda key: key not in others)
    named: set[object] = {
        *threat.costs,
        *threat.immutable,
        *threat.increase_only,
        *threat.decrease_only,
    }
    named |= {*threat.per_unit, threat.amount}
    named |= {key for move in threat.moves for key in (*move.set, *move.columns)}
    value = options.attack_value
    if value is not None and value in features - named and threat.mutable is None:
        threat = replace(threat, immutable=[*threat.immutable, value])
    # Whether the threat fits the columns does not depend on the rows that its moves copy from.
    observed = replace(schema.observed, rows=sp.csr_array((1, schema.width)))
    with blaming(source):
        Moves.resolve(threat, replace(schema, observed=observed))
    return threat


def template(table: Table, options: TableOptions) -> str:
    options = completed(options, table)
    with blaming(table.name):
        features = feature_columns(table.spelling(options.columns), options)
        schema, rows = infer(inputs.read(features), dict.fromkeys(options.text, "text"))
    groups = one_hot_groups(schema, rows)
    group_of = {j: group for group in groups for j in group.columns}
    lines = [
        f"# {_toml_text(str(schema.name(j)))} = 1.0  # {_describe(schema, j, group_of.get(j))}"
        for j in range(schema.input_width)
    ]
    return _TEMPLATE.format(groups=_group_lines(groups, schema), costs="\n".join(lines))


def _group_lines(groups: Sequence[OneHot], schema: Schema) -> str:
    if not groups:
        return ""
    lines = [f"#   {group.name!r}: {listed(map(schema.name, group.columns))}\n" for group in groups]
    return _GROUPS + "".join(lines) + "\n"


def _toml_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _describe(schema: Schema, j: int, group: OneHot | None) -> str:
    if group is not None:
        return f"flag of the one-hot group {group.name!r}"
    if schema.kinds[j] == Kind.TEXT:
        return "text: the cost of dropping each word"
    if j in schema.labels:
        kind = "category: " + listed((label[:30] for label in schema.labels[j]), 4)
    elif schema.kinds[j] == Kind.FLAG:
        kind = "flag"
    else:
        kind = f"number from {schema.low[j]:g} to {schema.high[j]:g}"
    return kind + (", or missing" if schema.missing[j] else "")


_GROUPS = """\
# These one-hot groups each change as one category, at the highest cost of their columns:
"""

_TEMPLATE = """\
# What the attacker may change, and at what cost. Use it with: feint fit --threat FILE
# Name columns in full, or by a pattern such as "dst_*".

# How fast an attack loses value. At 1.0, each change costs the attacker 63% of the payoff;
# at 0.2, 18%. The smaller it is, the stronger the attacker.
delta = 1.0

# An attack keeps exp(-delta * cost) of its value if "exponential",
# and 1 / (1 + delta * cost) if "polynomial".
decay = "exponential"

# The share of attackers who adapt. The others never change anything.
adaptive_share = 1.0

# Columns that the attacker cannot change.
immutable = []

# Or else the only columns that it can change. All others are then locked.
# mutable = []

# Numbers and flags that it can move one way only.
increase_only = []
decrease_only = []

# The most columns that one attack may change. Without it there is no limit.
# A move or a one-hot group counts as one.
# max_changes = 3

# Seconds for proving the best evasions of trees or parities. Past them, results are bounds.
# time_limit = 60

# The column that an attack is worth. The sender may lower it for free, and earns what is sent.
# amount = "amount"

# The most equal payments that the amount may be sent in, and the cost of each after the first.
# max_split = 5
# split_cost = 1.0

# Multiplies the cost of adding a word to a text. At 0, padding is free.
padding_cost = 0.0

{groups}\
# The cost of changing each column. It is 1 unless you remove a line's first # and edit it.
[costs]
{costs}

# Numbers whose change costs this much for each unit of distance, plus any entry under costs.
[per_unit]
# account_age = 0.05

# Steps that change several columns at one cost. Repeat the block for each. A move gives the
# columns of set those values, and its other columns the values of any one row of the fit.
# A column that a move names changes only through moves.
# [[moves]]
# name = "new device"
# cost = 2.0
# set = {{ "device_age" = 0 }}
# columns = ["os", "browser"]
"""
