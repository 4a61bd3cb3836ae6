"""Mailboxes and folders of messages, as a table with a row for each message."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import IO

import polars as pl

from feint.core.errors import InputError, listed, warn
from feint.io import limits
from feint.io.messages import MailMessage, read_message
from feint.io.streams import Member, decompressed, is_compressed, suffix

NOT_FEATURES = ("id", "folder", "date", "message_id")
TEXT = ("from", "subject", "body")
MBOX_SUFFIXES = (".mbox", ".mbx")

_DATE_WORD = rb"(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# What follows "From " in an mbox's separator, and seldom in a sentence.
_ENVELOPE = re.compile(
    rb"From (?i:.{0,500}\w{3} +\w{3} +\d\d? +\d\d?:\d\d.{0,99}\d{4}"  # as asctime has it
    rb"|(?:\S* +)?(?:(?:" + _DATE_WORD + rb"\w{0,6}|\d+)[-/., T]+){3,4}\d\d?:\d\d"
    rb"|(?:-|<>|MAILER-DAEMON|nobody|[^\s@]+@\S+)?(?: +\d{9,13})?[ \t]*\r?\n)"
)
_GMAIL_STATES = re.compile(r"Opened|Unread|Starred|Important|Category .*|IMAP_.*")
_FIELD = re.compile(rb"[!-9;-~]+:")
_USUAL_FIELD = re.compile(
    rb"(?im)^(received|return-path|delivered-to|message-id|mime-version|subject):"
)
_BOOKKEEPING = re.compile(
    r"(dovecot|courier).*|maildirfolder|maildirsize|subscriptions|table_of_contents|.*\.msf"
)
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx", ".xls", ".ods")


def looks_like_mail(opening: bytes) -> bool:
    opening = opening.removeprefix(b"\xef\xbb\xbf").lstrip()
    headers = re.split(rb"\n\r?\n", opening)[0]
    return bool(
        _ENVELOPE.match(opening) or (_FIELD.match(opening) and _USUAL_FIELD.search(headers))
    )


def is_table(place: PurePosixPath) -> bool:
    return suffix(place.name) in _TABLES


def mail_frame(
    members: Iterable[Member], root: str, charset: str | None, parts: str = "all"
) -> pl.DataFrame:
    """`root` is the folder of the messages that lie in no other."""
    found, size, read = [], 0, partial(read_message, charset=charset, parts=parts)
    for member in members:
        for entry in _file_messages(*member, read):
            found.append(entry)
            size += len(entry[2].body)  # members may be compressed in their turn
            limits.require_unpacked(size, limits.UNPACKED_BYTES)
    if not found:
        raise InputError("There are no messages in it.")
    found.sort(key=lambda entry: entry[0])  # an archive's order is its maker's whim
    ids = [name if number == 0 else f"{name}#{number}" for (name, number), _, _ in found]
    folders = [folder.parts for _, folder, _ in found]
    # Where several mailboxes came from Gmail, their owner has sorted the mail already.
    labelled = {folder for (_, number), folder, one in found if number and one.labels}
    if len(labelled) == 1:
        folders = [
            folder.parts + _gmail_folders(one.labels if folder in labelled else "")
            for _, folder, one in found
        ]
    places = pl.DataFrame({"id": ids, "folder": _folder_names(folders, root)})
    messages = message_frame(ids, [one for _, _, one in found])
    return places.select(pl.all().replace("", None)).hstack(messages)


def message_frame(ids: list[str], messages: list[MailMessage]) -> pl.DataFrame:
    """The messages' own columns. `ids` name them in a warning."""
    _warn_of_faults(ids, messages)
    columns = dict.fromkeys(MailMessage().cells(), pl.String)
    return pl.DataFrame([one.cells() for one in messages], columns)


def _gmail_folders(labels: str) -> tuple[str, ...]:
    """A message lies in each of its labels, as if they were folders within one another."""
    names = (name.strip() for name in next(csv.reader([labels], skipinitialspace=True), []))
    return tuple(sorted(name for name in names if name and not _GMAIL_STATES.fullmatch(name)))


def _folder_names(folders: list[tuple[str, ...]], root: str) -> list[str]:
    """Paths below the innermost folder that holds every message, which is itself known by name."""
    shared = [root]
    for names in zip(*set(folders), strict=False):
        if len(set(names)) > 1:
            break
        shared.append(names[0])
    paths = (folder[len(shared) - 1 :] or shared[-1:] for folder in folders)
    return ["/".join(name.removeprefix(".") for name in path) for path in paths]


def _file_messages(
    place: PurePosixPath, file: IO[bytes], read: Callable[[bytes], MailMessage]
) -> Iterator[tuple[tuple[str, int], PurePosixPath, MailMessage]]:
    """Each message of a file, with its name and its number in an mbox, and its folder."""
    named = _is_named_mbox(place) or suffix(place.name) in (".eml", ".txt")
    in_maildir = place.parent.name in ("cur", "new") and not named
    if _BOOKKEEPING.fullmatch(place.name) or _is_unfinished(place):
        return
    if is_table(place):
        raise InputError(
            f"It holds the table {str(place)!r} among other files. Name one table, a folder of "
            "Parquet files, or a folder that holds only mail."
        )
    stream = io.BufferedReader(file)  # type: ignore[type-var]
    if is_compressed(stream.peek(10)[:10]):
        with decompressed(io.BytesIO(stream.read())) as content:
            messages = _read(content, place, in_maildir, read)
    else:
        messages = _read(stream, place, in_maildir, read)
    stream.detach()
    if in_maildir:  # a message keeps its id as it moves from new to cur and gains flags
        folder = place.parent.parent
        yield (str(folder / re.split("[:;!]2,", place.name)[0]), 0), folder, messages[0]
    elif len(messages) == 1 and not _is_named_mbox(place):
        yield (str(place), 0), place.parent, messages[0]
    else:
        name = re.sub(r"(?i)(\.mbo?x)?(/mbox)?(\.gz|\.bz2|\.xz)?$", "", str(place), count=1)
        for number, one in enumerate(messages, 1):
            yield (str(place), number), PurePosixPath(name), one


def _is_named_mbox(place: PurePosixPath) -> bool:
    return suffix(place.name) in MBOX_SUFFIXES or place.name == "mbox"


def _is_unfinished(place: PurePosixPath) -> bool:
    """Whether a Maildir is still receiving the file."""
    return place.parent.name == "tmp" and bool(re.match(r"\d{9,}\.[^.]+\.", place.name))


def _read(
    file: IO[bytes], place: PurePosixPath, in_maildir: bool, read: Callable[[bytes], MailMessage]
) -> list[MailMessage]:
    one_message = in_maildir or suffix(place.name) == ".eml"
    messages = _split(file, may_split=not one_message)
    return [read(raw) for raw in messages if raw or not _is_named_mbox(place)]


def _split(file: IO[bytes], may_split: bool) -> Iterator[bytes]:
    """The messages of an mbox, or any other file whole. Each is cut just past the limit."""
    lines: Iterator[bytes] = iter(lambda: file.readline(1 << 20), b"")
    first = next(filter(bytes.strip, lines), b"").removeprefix(b"\xef\xbb\xbf")
    if not (may_split and first.startswith((b"From ", "From\xa0".encode()))):
        yield first + file.read(limits.MESSAGE_BYTES + 1)
        return
    if b"\r" in first.rstrip():  # lines end as on the first Macs
        lines = islice(_at_returns(chain([first], lines)), 1, None)
    # mailbox.mbox needs a path, and splits at any line of a body that starts with "From ".
    message, envelope, size = bytearray(), b"", 0
    for line in lines:
        size += len(line)
        limits.require_unpacked(size, limits.UNPACKED_BYTES)
        if envelope and _FIELD.match(line):
            yield bytes(message)
            message.clear()
        elif envelope:
            message += envelope
        envelope = line if line.startswith(b"From") and _is_envelope(line) else b""
        if not envelope and len(message) <= limits.MESSAGE_BYTES:
            message += line[1:] if line.startswith(b">From ") else line
    yield bytes(message + envelope)


def _at_returns(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest[: limits.CELL_BYTES] + chunk).replace(b"\r", b"\n").split(b"\n")
        yield from (line + b"\n" for line in whole)
    yield rest


def _is_envelope(line: bytes) -> bool:
    return _ENVELOPE.match(line.replace("\xa0".encode(), b" ")) is not None


def _warn_of_faults(ids: list[str], messages: list[MailMessage]) -> None:
    faulty = [name for name, one in zip(ids, messages, strict=True) if one.faults]
    if faulty:
        counts = Counter(fault for one in messages for fault in sorted(one.faults))
        causes = "; ".join(f"{fault}: {count:,}" for fault, count in counts.most_common())
        warn(
            f"The text of {len(faulty):,} of {len(ids):,} messages could not be read in full "
            f"({causes}). Each keeps its row, with what could be read: {listed(faulty, 2)}."
        )
