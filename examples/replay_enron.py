"""Replay the Enron-Spam mail through `feint serve`. Half way, the spammers start to adapt.

    FEINT_DATA=folder python examples/replay_enron.py

It needs the "serve" extra, and enron-spam.parquet in that folder (see docs/results.md). The mail
was collected and labelled by Metsis, Androutsopoulos and Paliouras (2006).
"""

import argparse
import json
import os
import re
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import feint

FEINT = [sys.executable, "-m", "feint"]
BUDGET, FLOOR, PERIODS = 0.15, 0.03, 6
Post = Callable[[str, dict], dict]


def read_mail(path: Path, every: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The first half of each mailbox, and the second, with one spam in five kept."""
    mail = (
        pl.read_parquet(path)
        .unique(["subject", "text"], keep="first", maintain_order=True)
        .gather_every(every)
        .select(
            id=pl.format("{}-{}", "part", "seq"),
            text=pl.col("subject").fill_null("") + " " + pl.col("text").fill_null(""),
            spam=pl.col("label") == "spam",
            time=(pl.col("seq").rank() / pl.len()).over("part"),
        )
        .sort("time", "id")
        .filter(~pl.col("spam") | (pl.col("spam").cum_sum() % 5 == 0))
    )
    return mail.filter(pl.col("time") <= 0.5), mail.filter(pl.col("time") > 0.5)


def adapt(policy: feint.InspectionPolicy, mail: pl.DataFrame, delta: float) -> pl.DataFrame:
    """Each spammer rewrites the text if that pays, knowing the policy but not the key."""
    spam = mail.filter("spam").select("text")
    evasions = feint.best_response(policy, spam, threat=feint.Threat(delta=delta))
    texts = mail["text"].clone().scatter(mail["spam"].arg_true(), evasions.X["text"])
    return mail.with_columns(texts)


@contextmanager
def service(model: Path, log: Path) -> Iterator[Post]:
    command = [*FEINT, "serve", model, "--port", "0", "--log", log]
    token = secrets.token_hex(32)
    environment = {"FEINT_KEY": secrets.token_hex(32), **os.environ, "FEINT_TOKEN": token}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            if not (address := re.search(r"http://(\S+)", line)):
                raise SystemExit(line)

            def post(path: str, body: dict) -> dict:
                with closing(HTTPConnection(address[1])) as connection:
                    headers = {"Authorization": f"Bearer {token}"}
                    connection.request("POST", path, json.dumps(body), headers)
                    response = connection.getresponse()
                    answer = json.load(response)
                if response.status != 200:
                    raise SystemExit(answer["detail"])
                return answer

            yield post
        finally:
            server.terminate()


def replay(post: Post, mail: pl.DataFrame) -> pl.DataFrame:
    """The mail with its decisions. The true labels stand in for the reviewers."""
    parts = []
    for batch in mail.iter_slices(100):
        events = [{"id": id, "features": {"text": text}} for id, text in batch["id", "text"].rows()]
        decisions = pl.DataFrame(post("/v1/decide", {"events": events})["decisions"])
        parts.append(batch.hstack(decisions["probability", "inspect"]))
        verdicts = parts[-1].filter("inspect").select("id", malicious="spam")
        post("/v1/verdicts", {"verdicts": verdicts.to_dicts()})
    return pl.concat(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--every", type=int, default=1, help="use every Nth mail, for a quick run")
    parser.add_argument(
        "--delta", type=float, default=0.5, help="an edit's cost; the fit assumes 1"
    )
    options = parser.parse_args()
    if "FEINT_DATA" not in os.environ:
        parser.error("set FEINT_DATA to the folder that holds enron-spam.parquet")
    past, future = read_mail(Path(os.environ["FEINT_DATA"], "enron-spam.parquet"), options.every)
    policy = feint.InspectionPolicy(budget=BUDGET, floor=FLOOR, columns={"text": "text"})
    policy.fit(past.select("text"), past["spam"])

    with TemporaryDirectory() as folder:
        model, log = Path(folder, "policy.feint"), Path(folder, "decisions.sqlite")
        policy.save(model)
        print("spammers    mail  inspected  spam  caught  missed  estimate of missed")
        with service(model, log) as post:
            for period, mail in enumerate(future.iter_slices(-(-len(future) // PERIODS))):
                adapting = period >= PERIODS // 2
                mail = replay(post, adapt(policy, mail, options.delta) if adapting else mail)
                spam, caught = mail["spam"].sum(), mail.filter("spam", "inspect")
                print(
                    f"{'adapting' if adapting else 'static':9}{len(mail):7}"
                    f"{mail['inspect'].sum():11}{spam:6}{len(caught):8}{spam - len(caught):8}"
                    f"{(1 / caught['probability'] - 1).sum():20.0f}"
                )
        print("\nFrom the log alone, `feint estimate` says:\n", flush=True)
        subprocess.run([*FEINT, "estimate", log], check=True)


if __name__ == "__main__":
    main()
