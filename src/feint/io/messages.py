"""One message's text. Nothing in it is fetched or run."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC
from email.errors import MessageError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.utils import parsedate_to_datetime
from html.parser import HTMLParser

from feint.io import limits

_HEADER = 1 << 14  # the characters of a header that are read
_RAW = 1 << 20  # the bytes that stand for a message which cannot be parsed
_INLINE = {"a", "b", "big", "em", "font", "i", "s", "small", "span", "strong", "sub", "sup", "u"}
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"}


@dataclass
class MailMessage:
    date: str = ""
    message_id: str = ""
    sender: str = ""
    subject: str = ""
    body: str = ""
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
    """`charset` is for text that declares none. Senders are hostile, so this never raises."""
    reader = _MessageReader(charset or "utf-8")
    read = reader.read
    try:
        if len(raw) > limits.MESSAGE_BYTES:
            raise _PastLimitError(f"over the limit of {limits.spelled(limits.MESSAGE_BYTES)}")
        message = BytesParser(_Part).parsebytes(raw)
        reader.read_headers(message)
        read.body = "\n".join(map(reader.text_of, message.walk())).strip()
    except Exception as error:  # the email and html packages raise many kinds on malformed input
        read.faults.add(str(error) if isinstance(error, _PastLimitError) else "malformed")
        read.body = raw[:_RAW].decode(errors="replace")
        with suppress(Exception):
            reader.read_headers(BytesParser().parsebytes(raw[:_RAW], headersonly=True))
    if len(body := read.body.encode()) > limits.CELL_BYTES:
        read.faults.add(f"text over the limit of {limits.spelled(limits.CELL_BYTES)}")
        read.body = body[: limits.CELL_BYTES].decode(errors="ignore")
    return read


class _PastLimitError(Exception):
    pass


class _Part(Message):
    """A part that stops the parser as soon as the structure passes a limit."""

    depth = 0
    descendants = 0
    root: "_Part | None" = None

    def attach(self, payload: "Message | str") -> None:
        assert isinstance(payload, _Part)
        payload.depth = self.depth + 1
        payload.root = root = self if self.root is None else self.root
        root.descendants += 1
        if payload.depth > limits.MIME_DEPTH:
            raise _PastLimitError(f"nested past the limit of {limits.MIME_DEPTH} levels")
        if root.descendants > limits.MIME_PARTS:
            raise _PastLimitError(f"over the limit of {limits.MIME_PARTS:,} parts")
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        super().set_raw(name, value[:_HEADER])  # parameters take quadratic time to split


class _MessageReader:
    def __init__(self, charset: str) -> None:
        self.charset, self.read = charset, MailMessage()

    def read_headers(self, message: Message) -> None:
        headers = {name.lower(): value[:_HEADER] for name, value in [*message.raw_items()][::-1]}
        self.read.sender = self._header(headers.get("from", ""))
        self.read.subject = self._header(headers.get("subject", ""))
        self.read.message_id = self._header(headers.get("message-id", ""))
        # The top Received line is the recipient's own; the sender can write any Date.
        for stamp in headers.get("received", "").rpartition(";")[2], headers.get("date", ""):
            with suppress(ValueError, OverflowError, IndexError, TypeError):
                time = parsedate_to_datetime(stamp)
                time = time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
                self.read.date = time.isoformat()
                break

    def text_of(self, part: Message) -> str:
        """A part's text, or the name of a file that it attaches."""
        if part.is_multipart():
            return ""
        if part.get_content_maintype() not in ("text", "multipart"):
            return self._header(part.get_filename(""))
        content = part.get_payload(decode=True)
        assert isinstance(content, bytes)
        text = self._decode(content, part.get_content_charset())
        if any("Base64Length" in type(defect).__name__ for defect in part.defects):
            self.read.faults.add("malformed")
        return _visible(text) if part.get_content_subtype() == "html" else text

    def _header(self, value: str) -> str:
        text = self._decode(value.encode(errors="surrogateescape"), None)
        if "=?" in text:
            try:
                pieces = decode_header(text)
            except MessageError:
                self.read.faults.add("malformed")
            else:
                text = "".join(self._piece(*piece) for piece in pieces)
        return " ".join(text.split())

    def _piece(self, piece: str | bytes, charset: str | None) -> str:
        if isinstance(piece, str):
            return piece
        if charset is None:  # decode_header spells the text between encoded words this way
            piece = piece.decode("raw-unicode-escape", "replace").encode(errors="replace")
        return self._decode(piece, (charset or "utf-8").partition("*")[0])

    def _decode(self, content: bytes, charset: str | None) -> str:
        charset = self.charset if charset in (None, "", "us-ascii") else str(charset)
        try:
            if codecs.lookup(charset).name in _NOT_CHARSETS:
                raise LookupError(charset)
            return content.decode(charset).encode().decode()
        except UnicodeError:
            text = content.decode(charset, "replace").encode(errors="replace").decode()
        except (LookupError, ValueError):
            text = content.decode(errors="replace")
        if not content.isascii():
            self.read.faults.add("an unknown or wrong charset")
        return text


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.links: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.links += [link for name, link in attrs if name in ("href", "src") and link]
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag not in _INLINE:  # so that fr<b>e</b>e stays one word
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            self.pieces.append(data)


def _visible(html: str) -> str:
    """A page's words, and the addresses that it links to."""
    page = _Page()
    # close() takes quadratic time on unclosed tags, so a last tag flushes the text instead.
    page.feed(html.replace("<![", "<!-[") + "<br>")
    links = (link for link in page.links if not link.startswith("data:"))
    return re.sub(r"\s+", " ", " ".join(["".join(page.pieces), page.rawdata, *links]))
