"""One message's text. Nothing in it is fetched or run."""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC
from email.message import Message
from email.parser import BytesParser
from email.utils import parsedate_to_datetime
from itertools import groupby

from feint.io import limits
from feint.io.html_text import all_text, plain_text
from feint.io.mime import Part, PartParser, PastLimitError, codec_of, from_base64, marked_codec

_HEADER = 1 << 14  # the characters of a header that are read
_RAW = 1 << 20  # the bytes that stand for a message which cannot be parsed
_OPENING = 1 << 12  # the bytes by which a file's kind is told
_ENCODED_WORD = re.compile(r"=\?([^?\s]*)\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?))?")
_META_CHARSET = re.compile(
    rb"""(?i)<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)=["' ]*([\w:.-]+)"""
)
_BINARY = re.compile(rb"\A%PDF-|[\0-\x08\x0e-\x1a\x1c-\x1f]")
_TAG = re.compile(
    r"(?i)<(!doctype html|html|head|body|div|p|a|br|table|font|span|svg|script)[\s>/]"
)
_PAGE_TYPE = re.compile(r".*html.*|image/svg.*|text/(enriched|richtext)")
_PAGE_NAME = re.compile(r"(?i).*\.([sx]?html?|xht|hta|svg)")
_TEXT_NAME = re.compile(r"(?i).*\.(txt|text|csv|ics|vcf|md|log)")
_MAIL_NAME = re.compile(r"(?i).*\.(eml|mht|mhtml)")
_BASE64_LINES = re.compile(rb"(?m)(?:^[A-Za-z0-9+/=]{4,}\r?$\n?)+")


@dataclass
class MailMessage:
    date: str = ""
    message_id: str = ""
    sender: str = ""
    subject: str = ""
    body: str = ""
    labels: str = ""  # Gmail's, parted by commas
    faults: set[str] = field(default_factory=set)  # why some of the text could not be read

    def cells(self) -> dict[str, str | None]:
        """The message's part of a row of mail."""
        return {
            "date": self.date or None,
            "message_id": self.message_id or None,
            "from": self.sender or None,
            "subject": self.subject or None,
            "body": self.body or None,
        }


def read_message(raw: bytes, charset: str | None = None, parts: str = "all") -> MailMessage:
    """Senders are hostile, so this never raises.

    `charset` is for text that declares none. `parts` is "all" for every text that a recipient
    could open, or "declared" for the parts that say they are text, as earlier models read mail.
    """
    reader = _MessageReader(charset or "utf-8", parts == "all")
    read, raw = reader.read, raw.removeprefix(b"\xef\xbb\xbf")
    try:
        if len(raw) > limits.MESSAGE_BYTES:
            raise PastLimitError(f"over the limit of {limits.spelled(limits.MESSAGE_BYTES)}")
        message = reader.parser.parse(raw)
        reader.read_headers(message)
        read.body = "\n".join(reader.texts(message)).strip()
    except Exception as error:  # the email and html packages raise many kinds on malformed input
        read.faults.add(str(error) if isinstance(error, PastLimitError) else "malformed")
        read.body = raw[:_RAW].decode(errors="replace")
        with suppress(Exception):
            reader.read_headers(BytesParser().parsebytes(raw[:_RAW], headersonly=True))
        with suppress(Exception):
            read.body += reader.salvaged(raw[:_RAW])
    if len(body := read.body.encode()) > limits.CELL_BYTES:
        read.faults.add(f"text over the limit of {limits.spelled(limits.CELL_BYTES)}")
        read.body = body[: limits.CELL_BYTES].decode(errors="ignore")
    return read


class _MessageReader:
    def __init__(self, charset: str, everything: bool) -> None:
        self.charset, self.everything = charset, everything
        self.parser, self.read = PartParser(), MailMessage()

    def read_headers(self, message: Message) -> None:
        self.read.sender = self._shown(message, "from")
        self.read.subject = self._shown(message, "subject")
        first = {name.lower(): value[:_HEADER] for name, value in [*message.raw_items()][::-1]}
        self.read.message_id = self._header(first.get("message-id", ""))
        # Google puts its labels at the very top, above the lines that a sender can write.
        if "x-gmail-labels" in map(str.lower, message.keys()[:2]):
            self.read.labels = self._header(first["x-gmail-labels"])
        # The top Received line is the recipient's own; the sender can write any Date.
        for stamp in first.get("received", "").rpartition(";")[2], first.get("date", ""):
            with suppress(ValueError, OverflowError, IndexError, TypeError):
                time = parsedate_to_datetime(stamp)
                time = time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
                self.read.date = time.isoformat()
                break

    def texts(self, message: Part) -> Iterator[str]:
        """Each part's text, and the names of the files that are attached."""
        for part in message.walk():
            kind = part.get_content_maintype()
            if part.is_multipart():
                attached = part.get_payload() if kind == "message" and self.everything else ()
                yield from (self._heading(own) for own in attached if isinstance(own, Part))
            elif self.everything:
                yield from self._opened(part)
            elif kind in ("text", "multipart"):
                page = part.get_content_subtype() == "html"
                text = self._text(part, part.content, page)
                yield plain_text(text) if page else text
            else:
                yield self._header(part.filename)

    def salvaged(self, raw: bytes) -> str:
        """The text that may be encoded in parts which could not be told apart."""
        if not self.everything:
            return ""
        found = [binascii.a2b_qp(raw), *map(from_base64, _BASE64_LINES.findall(raw))]
        texts = (own.decode(errors="ignore") for own in found if not _BINARY.search(own[:_OPENING]))
        return "\n" + "\n".join(map(all_text, texts))

    def _opened(self, part: Part) -> Iterator[str]:
        """Programs open a file by its name or its content, whatever type it declares."""
        kind, name, content = part.get_content_type(), self._header(part.filename), part.content
        opening = content[:_OPENING]
        page = bool(_PAGE_TYPE.fullmatch(kind) or _PAGE_NAME.fullmatch(name))
        said = page or kind.startswith(("text/", "multipart/")) or _TEXT_NAME.fullmatch(name)
        mime = not said and re.search(rb"(?im)^mime-version:", opening)
        if kind == "text/x-message" or _MAIL_NAME.fullmatch(name) or mime:
            attached = self.parser.parse(content, part.depth + 1)
            yield from (self._heading(attached), *self.texts(attached))
        elif said or marked_codec(opening) or not _BINARY.search(opening):
            text = self._text(part, content, page or not said)
            yield all_text(text) if page or (not said and _TAG.search(text)) else text
            if kind.startswith("multipart/"):  # whose boundary was not found
                yield self.salvaged(content[:_RAW])
        if name:
            yield name

    def _text(self, part: Part, content: bytes, page: bool) -> str:
        label = part.parameter("charset").lower()
        meta = _META_CHARSET.search(content[:_OPENING]) if page else None
        if meta and label in ("", "us-ascii"):
            label = meta[1].decode()
            # A page whose tag can be read as ASCII is not in UTF-16, whatever it says.
            label = "utf-8" if (codec_of(label) or "").startswith("utf-16") else label
        text = self._decode(content, label)
        if (part.parameter("format").lower(), part.parameter("delsp").lower()) == ("flowed", "yes"):
            return re.sub(r"(?m)(?<!^--) \r?\n>* ?", "", text)
        return text

    def _heading(self, attached: Message) -> str:
        return f"{self._shown(attached, 'from')} {self._shown(attached, 'subject')}"

    def _shown(self, message: Message, name: str) -> str:
        """Of a repeated header, some clients show the first and some the last."""
        values = [value for own, value in message.raw_items() if own.lower() == name]
        ends = values[:1] + values[1:][-1:] if self.everything else values[:1]
        return " ".join(filter(None, dict.fromkeys(map(self._header, ends))))

    def _header(self, value: str) -> str:
        value = re.sub(r"[ \t\r\n]+", " ", value)[:_HEADER]
        text = self._decode(value.encode(errors="surrogateescape"), "")
        # Not the modern parser, which knows only Python's charsets and fails on broken words.
        pieces, found = list[tuple[str | None, bytes]](), _ENCODED_WORD.split(text)
        for plain, label, way, code in zip(*[iter(found)] * 4, strict=False):
            encoded = code.encode()
            content = from_base64(encoded) if way in "bB" else binascii.a2b_qp(encoded, header=True)
            pieces += [(None, plain.encode())] if plain else []
            pieces.append((label.partition("*")[0].lower(), content))
        decoded = (  # a character may be split between neighbouring words
            self._decode(b"".join(own for _, own in run), "utf-8" if label is None else label)
            for label, run in groupby(pieces, lambda piece: piece[0])
        )
        return " ".join("".join([*decoded, found[-1]]).split())

    def _decode(self, content: bytes, label: str) -> str:
        own = self.charset if label in ("", "us-ascii") else codec_of(label)
        codec = marked_codec(content) or own
        with suppress(UnicodeError):
            if codec is not None:
                return content.decode(codec).encode().decode()
        if not content.isascii():
            self.read.faults.add("an unknown or wrong charset")
        return content.decode(codec or "utf-8", "replace").encode(errors="replace").decode()
