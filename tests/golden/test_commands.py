"""The commands that make and use a policy."""

from pathlib import Path

import polars as pl

import feint
from golden import reading
from golden.tables import mail, payments, payments_xy

COMMANDS = "demo", "threat", "fit", "harden", "decide", "audit", "estimate", "serve"
FIT = "fit old.csv --label fraud --ignore ref --ignore account"
PLAIN_FIT = f"{FIT} --ignore day --ignore weight"


def write_tables(new_rows=120):
    payments().write_csv("old.csv")
    payments(new_rows, seed=1).write_csv("new.csv")


def test_help(golden):
    golden.run("--version")
    golden.run("--help")
    for command in COMMANDS:
        golden.run(f"{command} --help")


def test_demo(golden):
    golden.run("demo")


def test_threat(golden):
    write_tables()
    mail().write_csv("mail.csv")
    golden.run("threat mail.csv --label label --text body --ignore ref")
    golden.run("threat old.csv --label fraud --ignore ref --ignore account -o threat.toml")
    golden.file("threat.toml")
    golden.text("read back", repr(feint.Threat.from_toml("threat.toml")))


def test_fit(golden):
    write_tables()
    Path("threat.toml").write_text('delta = 0.6\nimmutable = ["abr*"]\n[costs]\nage = 2.3\n')
    options = "--budget 20% --time day --weight weight --attack-value amount --threat threat.toml"
    golden.run(f"{FIT} {options} --floor 2% --false-alarm-cost 3 --base-rate 10% -o policy.feint")
    golden.model_file("policy.feint")
    options = "--budget 0.05 --group account --adaptive-share 0.5 --category night --seed 3"
    golden.run(f"fit old.csv --label fraud --ignore day --ignore weight {options} --json")


def test_fit_unknowns(golden):
    payments().select("abroad", "night", "channel", "weight", "fraud").write_csv("old.csv")
    fit = "fit old.csv --label fraud --weight weight"
    golden.run(f"{fit} --target-stopped 50% -o target.feint")
    golden.model_file("target.feint")
    golden.run(f"{fit} --budget 30% --budget-confidence 90% --override 1")
    golden.run(f"{fit} --budget 20% --delta 0.3,1.1")


def test_fit_parity(golden):
    payments(160).select("abroad", "night", "channel", "weight", "fraud").write_csv("old.csv")
    golden.run("fit old.csv --label fraud --weight weight --budget 20% --basis parity -o p.feint")
    golden.run("audit p.feint old.csv")


def test_fit_text_with_traffic(golden):
    label = pl.when(pl.int_range(pl.len()) % 4 > 0).then("label")
    mail(200).with_columns(label).write_csv("mail.csv")
    mail(15, seed=1).write_csv("new.csv")
    golden.run("fit mail.csv --label label --text body --ignore ref --budget 20% -o mail.feint")
    golden.model_file("mail.feint")
    golden.run("decide mail.feint new.csv --id ref --reasons 3")


def test_audit(golden):
    write_tables()
    fit = f"{PLAIN_FIT} --ignore age --ignore amount"  # the sweeps train many scores
    golden.run(f"{fit} --budget 20% -o policy.feint")
    golden.run(f"{fit} --budget 10% --delta 0.4 -o other.feint")
    golden.run("audit policy.feint old.csv --delta 0.3,2 --weight weight")
    audit = "audit policy.feint new.csv --by channel --against other.feint"
    golden.run(audit)
    golden.run(f"{audit} --html audit.html --json")
    golden.text("audit.html", reading.page_text("audit.html"))


def test_decide(golden):
    write_tables(30)
    golden.run(f"{PLAIN_FIT} --budget 30% --floor 5% -o policy.feint")
    decide = "decide policy.feint new.csv --id ref"
    golden.run(f"{decide} --keep amount --keep fraud --reasons 2")
    golden.run("decide policy.feint - --id ref --unit account", stdin=Path("new.csv").read_text())
    golden.run(f"{decide} --capacity 4 -o queue.csv")
    golden.file("queue.csv")
    golden.run(f"{decide} --unit account --capacity 4 --log log.db")
    golden.run(f"{decide} --unit account --capacity 4 --log log.db", key="another key")
    golden.value("log.db", reading.log("log.db"))
    payments(30, seed=1).with_columns(pl.col("amount") + 1).write_csv("new.csv")
    golden.run(f"{decide} --log log.db", code=2)


def test_estimate(golden):
    write_tables(300)
    feint.InspectionPolicy(budget=0.2, floor=0.05).fit(*payments_xy()).save("policy.feint")
    keep = "--keep fraud --keep amount"
    golden.run(f"decide policy.feint new.csv --id ref --unit account --log log.db {keep} -o q.csv")
    queue = pl.read_csv("q.csv").filter("inspect")
    queue.head(-5).write_csv("verdicts.csv")
    golden.run("estimate log.db verdicts.csv --label fraud --export reviewed.csv")
    golden.file("reviewed.csv")
    golden.run("estimate log.db verdicts.csv --label fraud --json")
    golden.run("estimate log.db q.csv --label fraud --weight amount --since 2001-01-01")
    golden.run("estimate log.db")
    golden.run("estimate log.db q.csv --label fraud --until 2001-01-01", code=2)
    golden.run("estimate log.db q.csv --since yesterday", code=2)
    golden.run("estimate log.db q.csv", code=2)

    payments(300, seed=2).filter(fraud="yes").write_csv("drifted.csv")
    golden.run(f"decide policy.feint drifted.csv --id ref --log drift.db {keep} -o q.csv")
    golden.run("estimate drift.db q.csv --label fraud")


def test_command_errors(golden):
    write_tables(20)
    golden.run(f"{PLAIN_FIT} --ignore night --ignore channel --budget 20% -o policy.feint")
    Path("empty.csv").touch()
    Path("bad.toml").write_text("delat = 1\n")
    payments(20).drop("age").write_csv("narrow.csv")
    payments(20).with_columns(amount=pl.lit("much")).write_csv("bad.csv")
    for command in (
        "",
        "unknown",
        "demo -o absent/policy.feint",
        "threat old.csv --label absent",
        "fit old.csv",
        "fit old.csv --label fraud",
        "fit absent.csv --label fraud --budget 20%",
        "fit empty.csv --label fraud --budget 20%",
        "fit old.csv --label fruad --budget 20%",
        "fit old.csv --label channel --budget 20%",
        f"{FIT} --budget 20",
        f"{FIT} --budget 20% --target-stopped 50%",
        f"{FIT} --budget 20% --floor 30%",
        f"{FIT} --budget 20% --delta 0",
        f"{FIT} --budget 20% --threat bad.toml",
        f"{FIT} --budget 20% --basis parity --override 1",
        f"{FIT} --budget 20% -o old.csv",
        "decide absent.feint new.csv",
        "decide old.csv new.csv",
        "decide policy.feint narrow.csv",
        "decide policy.feint bad.csv",
        "decide policy.feint new.csv --id absent",
        "decide policy.feint new.csv --log log.db",
        "decide policy.feint new.csv --capacity -1",
        "audit policy.feint narrow.csv",
        "audit policy.feint new.csv --by absent",
        "audit policy.feint new.csv --deletions 1",
        "estimate absent.db",
        "estimate old.csv",
        "serve absent.feint --port 0",
        "serve policy.feint --port 0 --capacity 100",
    ):
        golden.run(command, code=2)
    golden.run("serve policy.feint --port 0", code=2, key=None)
