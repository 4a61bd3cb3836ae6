"""Classifiers that withstand deletion."""

from sklearn.linear_model import RidgeClassifier

import feint
from feint import DeletionRobustClassifier
from golden import reading
from golden.models import note_audit, note_classifier, note_fitted, note_plots, note_response
from golden.tables import payments, sensors, sensors_xy

X, y = sensors_xy()
NEW = sensors_xy(60, seed=1)


def test_deletion_batch(golden):
    model = DeletionRobustClassifier(deletions=1, C=0.5).fit(X, y)
    note_classifier(golden, model, *NEW)
    note_plots(golden, note_audit(golden, model, *NEW, deletions=2))


def test_deletion_online(golden):
    model = DeletionRobustClassifier(deletions=1, solver="online", scale=True).fit(X, y)
    note_classifier(golden, model, *NEW)
    note_fitted(golden, model.partial_fit(*sensors_xy(40, seed=2)))


def test_deletion_values_and_noise(golden):
    values = {"s0": 2.1, "s1": 1.3}
    model = DeletionRobustClassifier(
        deletions=2.2, feature_values=values, noise=0.3, solver="highs"
    )
    note_classifier(golden, model.fit(X, y), *NEW)


def test_deletion_of_a_linear_model(golden):
    model, rows = RidgeClassifier().fit(X.to_numpy(), y), NEW[0].to_numpy()
    figures = feint.evaluate(model, rows, NEW[1], deletions=2, attacked="positive")
    golden.text("evaluate", repr(figures))
    note_response(golden, "best response", model, rows[:5], deletions=1)
    golden.call("without deletions", feint.evaluate, model, rows, NEW[1])


def test_harden(golden):
    payments(120).drop("account", "day", "weight").write_csv("old.csv")
    payments(80, seed=1).write_csv("new.csv")
    payments(15, seed=2).write_csv("few.csv")
    sensors(80).write_csv("sensors.csv")
    harden = "harden old.csv --label fraud --ignore ref --deletions 1"
    golden.run(f"{harden} --attacked positive --value amount=2 -o hard.feint")
    golden.model_file("hard.feint")
    golden.run("harden sensors.csv --label label --deletions 1.5 --value mutual_info --json")
    golden.run("decide hard.feint few.csv --id ref --reasons 2")
    golden.run("audit hard.feint new.csv --by channel --html audit.html")
    golden.text("audit.html", reading.page_text("audit.html"))
    golden.run("audit hard.feint new.csv --against hard.feint --deletions 2 --json")
    golden.run("audit hard.feint new.csv --delta 1", code=2)
    golden.run(f"{harden} --noise 2", code=2)
    golden.run(f"{harden} --attacked nobody", code=2)
    golden.run(f"{harden} --value amount", code=2)
