import gzip
import io
import mailbox
import socket
import tarfile
from email.message import EmailMessage

import pytest

from feint import InputError
from feint.core.errors import FeintWarning
from feint.data.table_options import TableOptions
from feint.io import limits
from feint.io.messages import read_message
from feint.io.tables import read_table
from feint.workflows.labels import read_labels
from feint.workflows.sample import completed
from packing import archived

BODIES = {"ham": ["Lunch?\nFrom here on, no.", "Café at 3"], "spam": ["Win", "Выигрыш"]}
EXPECTED = sorted((folder, body) for folder, bodies in BODIES.items() for body in bodies)


def letter(body, **content):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <z@example.org>", "Grüße"
    message["Date"] = "Wed, 31 Jan 2024 10:00:00 +0100"
    message.set_content(body, **content)
    return message


def store(root, kind):
    root.mkdir()
    for folder, bodies in BODIES.items():
        if kind == "files":
            (root / folder).mkdir()
            (root / folder / ".DS_Store").write_bytes(b"\0\1")
            for number, body in enumerate(bodies):
                (root / folder / f"{number}.eml").write_bytes(bytes(letter(body)))
            continue
        box = (mailbox.Maildir if kind == "Maildir" else mailbox.mbox)(root / (folder + kind[7:]))
        for body in bodies:
            box.add(letter(body))
        box.close()
    return root


def rows(path):
    frame = read_table(path).frame
    assert frame["id"].is_unique().all()
    assert frame["date", "from", "subject"].unique().rows() == [
        ("2024-01-31T09:00:00+00:00", "Zoë <z@example.org>", "Grüße")
    ]
    return sorted(frame["folder", "body"].rows())


@pytest.mark.parametrize("kind", ["files", "Maildir", "mailbox", "mailbox.mbox"])
def test_every_store_and_its_archives_give_the_same_rows(tmp_path, kind):
    root = store(tmp_path / "mail", kind)
    assert rows(root) == EXPECTED
    files = {str(p.relative_to(tmp_path)): p.read_bytes() for p in root.rglob("*") if p.is_file()}
    for packing in "zip", "tar", "tar.gz", "tar.xz":
        (path := tmp_path / f"mail.{packing}").write_bytes(archived(files, packing))
        assert rows(path) == EXPECTED


def test_one_mailbox_or_message_alone(tmp_path):
    box = store(tmp_path / "mail", "mailbox") / "spam"
    assert rows(box) == EXPECTED[2:]
    assert read_table(box).column("id").to_list() == ["spam#1", "spam#2"]
    (box.parent / "spam.mbox.gz").write_bytes(gzip.compress(box.read_bytes()))
    box.unlink()
    assert rows(box.parent / "spam.mbox.gz") == EXPECTED[2:]
    assert rows(box.parent) == EXPECTED
    (tmp_path / "one").write_bytes(bytes(letter("Hi")).replace(b"\n", b"\r\n"))
    assert rows(tmp_path / "one") == [("one", "Hi")]


def test_a_maildirs_subfolders_count_and_its_bookkeeping_does_not(tmp_path):
    box = mailbox.Maildir(tmp_path / "inbox")
    key = box.add(letter("a"))
    box.add_folder("Junk").add(letter("b"))
    (tmp_path / "inbox/dovecot-uidlist").write_text("3 V1")
    (tmp_path / "inbox/tmp" / key).write_text("Subject: half")
    (tmp_path / "inbox/new" / key).rename(tmp_path / "inbox/cur" / f"{key}:2,S")
    assert rows(tmp_path / "inbox") == [("Junk", "b"), ("inbox", "a")]
    assert key in read_table(tmp_path / "inbox").column("id")


def test_a_nested_folder_answers_to_any_of_its_names(tmp_path):
    names = ["a/spam/1", "a/ham/1", "spam/2024/1", "b/ham/2"]
    (path := tmp_path / "m.zip").write_bytes(archived(dict.fromkeys(names, b"Subject: x"), "zip"))
    folders = read_table(path).column("folder")
    assert folders.to_list() == ["a/ham", "a/spam", "b/ham", "spam/2024"]
    for positive in (), ("spam",):
        labels = read_labels(folders, TableOptions(label="folder", positive=positive))[0]
        assert labels.tolist() == [0, 1, 0, 1]


def test_mail_tells_a_fit_its_text_and_what_is_no_feature(tmp_path):
    table = read_table(store(tmp_path / "mail", "files"))
    table_options = completed(TableOptions(label="folder"), table)
    assert table_options.text == ("from", "subject", "body")
    assert table_options.ignore == ("id", "date", "message_id")
    assert completed(table_options, table) == table_options
    assert completed(TableOptions(label="folder", group="From"), table).text == ("subject", "body")
    assert "body" in completed(TableOptions(label="folder", text=("subject",)), table).ignore


def test_html_gives_its_words_and_links_and_nothing_is_fetched(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    page = (
        '<style>p{}</style><p>Fr<b>e</b><!-- x -->e&nbsp;caf&eacute;</p>now<img src="//a.test/i">'
    )
    message = letter(page + "<script>run()</script><![odd]>bye", subtype="html", cte="base64")
    message.add_attachment(b"MZ\x90\0", "application", "octet-stream", filename="prize.exe")
    found = read_message(bytes(message))
    assert found.body.split() == ["Free", "café", "now", "bye", "//a.test/i", "prize.exe"]
    assert not found.faults


def test_charsets_are_the_messages_own():
    assert read_message(bytes(letter("Привет", charset="koi8-r"))).body == "Привет"
    assert read_message(b"Subject: caf\xe9\n\n\x805", "cp1252").body == "€5"
    mixed = read_message("Subject: Ж é =?latin-1?q?caf=E9?= x\n\n".encode())
    assert mixed.subject == "Ж é café x"


def nested(depth):
    parts = (f"Content-Type: multipart/mixed; boundary={n}x\n\n--{n}x\n" for n in range(depth))
    return ("Subject: deep\n" + "".join(parts) + "\nwin").encode()


def test_unreadable_messages_keep_their_rows_and_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 500_000)
    files = {
        "x/fine": nested(limits.MIME_DEPTH),
        "x/empty": b"",
        "x/deep": nested(5000),
        "x/huge": b"Subject: big\n\n" + b"win " * 200_000,
        "x/many": b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\nwin\n" * 20_000,
        "x/odd": b"Content-Type: text/plain; charset=klingon\n\nwin \xff",
    }
    (tmp_path / "m.zip").write_bytes(archived(files, "zip"))
    with pytest.warns(FeintWarning, match="4 of 6 messages.*limit of 50 levels.*10,000 parts"):
        bodies = dict(read_table(tmp_path / "m.zip").frame["id", "body"].rows())
    assert bodies.pop("x/empty") is None
    assert [("win" in body) for body in bodies.values()] == [True] * 5


def test_an_archive_writes_nothing_and_follows_no_link(tmp_path):
    (tmp_path / "private").write_text("Subject: private")
    buffer = io.BytesIO(archived({"../spam/1": b"Subject: a", "/ham/1": b"Subject: b"}, "tar"))
    with tarfile.open(fileobj=buffer, mode="a") as archive:
        link = tarfile.TarInfo("ham/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private")
        archive.addfile(link)
    (tmp_path / "m.tar").write_bytes(buffer.getvalue())
    with pytest.warns(FeintWarning, match="Links.*ham/link"):
        assert read_table(tmp_path / "m.tar").column("subject").to_list() == ["a", "b"]
    assert {path.name for path in tmp_path.iterdir()} == {"private", "m.tar"}


def test_a_damaged_archive_loses_no_message_silently(tmp_path):
    whole = archived({f"ham/{n}": b"Subject: a" for n in range(5)}, "tar")
    for content in whole[:3075], whole[:3072], whole[:3072] + b"?" + whole[3073:]:
        (tmp_path / "m.tar").write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            read_table(tmp_path / "m.tar")


def test_a_folder_without_mail_says_so(tmp_path):
    with pytest.raises(InputError, match="no messages"):
        read_table(tmp_path)
    (tmp_path / "t.csv").write_text("a\n1\n")
    (tmp_path / "one.eml").write_text("Subject: a\n")
    with pytest.raises(InputError, match=r"holds the table 't\.csv'"):
        read_table(tmp_path)


@pytest.mark.slow
def test_spamassassin_has_its_published_counts(data):
    with pytest.warns(FeintWarning, match="of 6,046 messages"):
        folders = read_table(data / "spamassassin.tar.gz").column("folder")
    counts = {"easy_ham": 2500, "easy_ham_2": 1400, "hard_ham": 250, "spam": 500, "spam_2": 1396}
    assert dict(folders.value_counts().rows()) == counts
