"""Policies on feint's own scores, in Python."""

import inspect

import numpy as np
from scipy import sparse

import feint
from feint import InspectionPolicy, ParityBasis, Threat
from golden.models import bits, note_audit, note_policy
from golden.tables import NUMBERS, mail_xy, payments, payments_xy
from golden.transcript import KEY

X, y = payments_xy()
NEW = payments_xy(120, seed=1)


def test_public_names(golden):
    for name in feint.__all__:
        public = getattr(feint, name)
        if isinstance(public, type) and issubclass(public, Exception):
            golden.value(name, [base.__name__ for base in public.__mro__])
        else:
            parameters = inspect.signature(public).parameters.values()
            bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
            golden.text(name, str(inspect.Signature(bare)))
    golden.text("reprs", f"{Threat()!r}\n{ParityBasis()!r}\n{ParityBasis.literal()!r}")


def test_additive(golden):
    threat = Threat(delta=0.7, costs={"age": 2.3}, immutable=["abroad"], increase_only=["night"])
    policy = InspectionPolicy(budget=0.2, threat=threat, floor=0.02).fit(X, y)
    note_policy(golden, policy, *NEW)
    golden.text(
        "before evasion", repr(feint.evaluate(policy, *NEW, threat=Threat(adaptive_share=0)))
    )

    table = payments(120, seed=1)
    golden.text("by text id", bits(policy.decide(NEW[0], table["ref"], KEY)))
    golden.text("by bytes key", bits(policy.decide(NEW[0], table["ref"], b"\x00\xff")))
    units = [unit if row % 5 else None for row, unit in enumerate(table["account"])]
    golden.text("by unit", bits(policy.decide(NEW[0], table["ref"], KEY, units=units)))


def test_weights_and_values(golden):
    def values(table):
        return {
            "sample_weight": table["weight"],
            "attack_value": table["amount"],
            "false_alarm_cost": table["weight"] * 3,
        }

    threat = Threat(decay="polynomial", adaptive_share=0.8, immutable=["amount"], max_changes=2)
    policy = InspectionPolicy(budget=0.15, threat=threat, base_rate=0.1)
    note_policy(golden, policy.fit(X, y, **values(payments())), *NEW)
    golden.value("weighted", feint.evaluate(policy, *NEW, **values(payments(120, seed=1))))


def test_traffic_and_confidence(golden):
    traffic = payments_xy(300, seed=2)[0]
    policy = InspectionPolicy(budget=0.2, budget_confidence=0.9).fit(X, y, traffic=traffic)
    note_policy(golden, policy, *NEW)
    golden.value("on traffic", feint.evaluate(policy, *NEW, traffic=traffic))


def test_override(golden):
    policy = InspectionPolicy(budget=0.2, override=1.5, pos_label="bad", false_alarm_cost=0.1)
    policy.fit(X.to_pandas(), np.where(y, "bad", "good"))
    golden.value("cost", [policy.override_cost_, policy.classes_])
    policy.set_params(pos_label=None).fit(X.to_pandas(), y)
    note_policy(golden, policy, NEW[0].to_pandas(), NEW[1])


def test_sparse_array(golden):
    old, new = (sparse.csr_array(rows.select(NUMBERS).to_numpy()) for rows in (X, NEW[0]))
    policy = InspectionPolicy(budget=0.2, threat=Threat(costs={0: 1.7}, decrease_only=[1]))
    note_policy(golden, policy.fit(old, y), new, NEW[1])


def test_several_threats(golden):
    threats = [Threat(delta=0.3), Threat(delta=1.1, immutable=["channel"])]
    note_policy(golden, InspectionPolicy(budget=0.2, threat=threats).fit(X, y), *NEW)


def test_text(golden):
    threat = Threat(costs={"body:f*": 1.6})
    policy = InspectionPolicy(budget=0.2, threat=threat, columns={"body": "text"})
    note_policy(golden, policy.fit(*mail_xy()), *mail_xy(80, seed=1))


def test_parity(golden):
    policy = InspectionPolicy(budget=0.2, basis=ParityBasis(size=6))
    policy.fit(X, y, sample_weight=payments()["weight"])
    note_policy(golden, policy, *NEW)
    note_audit(golden, policy, *payments_xy(60, seed=1))


def test_python_errors(golden):
    policy = InspectionPolicy().fit(X, y)
    for title, call in {
        "budget": lambda: InspectionPolicy(budget=2).fit(X, y),
        "floor": lambda: InspectionPolicy(floor=0.5).fit(X, y),
        "basis": lambda: InspectionPolicy(basis="other").fit(X, y),
        "parity override": lambda: InspectionPolicy(basis="parity", override=1).fit(X, y),
        "one class": lambda: InspectionPolicy().fit(X, np.zeros(len(y))),
        "short labels": lambda: InspectionPolicy().fit(X, y[:5]),
        "text labels": lambda: InspectionPolicy().fit(X, np.where(y, "a", "b")),
        "unknown column": lambda: InspectionPolicy(threat=Threat(immutable=["agee"])).fit(X, y),
        "delta": lambda: Threat(delta=0),
        "decay": lambda: Threat(decay="linear"),
        "parity size": lambda: ParityBasis(size=0),
        "missing column": lambda: policy.decision_function(X.drop("age")),
        "key without ids": lambda: policy.decide(X, key=KEY),
        "few ids": lambda: policy.decide(X, [1], KEY),
        "deletions": lambda: feint.evaluate(policy, X, y, deletions=1),
        "labels": lambda: feint.best_response(policy, X, y),
        "no threats": lambda: feint.audit(policy, X, y, threat=[]),
        "hardened deletions": lambda: feint.DeletionRobustClassifier(deletions=-1).fit(X, y),
        "hardened solver": lambda: feint.DeletionRobustClassifier(solver="other").fit(X, y),
    }.items():
        assert golden.call(title, call) is None, title
