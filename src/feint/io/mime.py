"""A message's structure and encodings, read as leniently as mail clients read them."""

import binascii
import codecs
import re
from email.headerregistry import HeaderRegistry
from email.message import Message
from email.parser import BytesParser
from functools import lru_cache, partial
from typing import Any

import webencodings

from feint.io import limits

_FIELDS = "content-type", "content-transfer-encoding", "content-disposition"
# Parsing an odd field of n characters takes about n · (n + 256) steps. This allows one of 4,000.
_MOST_STEPS = 20_000_000
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"}
_BYTE_ORDER_MARKS = {b"\xef\xbb\xbf": "utf-8-sig", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
_PARAMETER = re.compile(
    r"[;\s]\s*([\w-]+(?:\*\d+)?)\s*=\s*"
    r'(?:"((?:\\.|[^"\\])*)"?|([^";()\s](?:[^";()\s]|\s+(?!\w+=)[^";()\s])*))'
)
_STRAY_LINE = re.compile(rb"(?m)^(?![!-9;-~]+:|[ \t]|From )")
_REGISTRY = HeaderRegistry()


class PastLimitError(Exception):
    pass


class Part(Message):
    """A part whose MIME fields are read by the modern parser, and which minds the limits."""

    def __init__(self, parser: "PartParser", depth: int, policy: Any) -> None:
        super().__init__(policy)
        self.parser, self.depth = parser, depth
        self.fields: dict[str, Any] = {}

    def attach(self, payload: "Message | str") -> None:
        assert isinstance(payload, Part)
        payload.depth = self.depth + 1
        self.parser.count(payload.depth)
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        if (key := name.lower()) in _FIELDS and key not in self.fields:
            self.fields[key] = self.parser.field(key, value)
            value = getattr(self.fields[key], "cte", value)
        super().set_raw(name, value)

    def get_content_type(self) -> str:
        kind = getattr(self.fields.get("content-type"), "content_type", self.get_default_type())
        if kind.startswith("message/") and self.encoding in ("base64", "quoted-printable"):
            return "text/x-message"  # which must be decoded before it is parsed
        return kind

    def get_boundary(self, failobj: Any = None) -> Any:
        return self.parameter("boundary").rstrip() or failobj

    def parameter(self, name: str, field: str = "content-type") -> str:
        return self.fields[field].params.get(name, "") if field in self.fields else ""

    @property
    def encoding(self) -> str:
        return getattr(self.fields.get("content-transfer-encoding"), "cte", "7bit")

    @property
    def filename(self) -> str:
        return self.parameter("filename", "content-disposition") or self.parameter("name")

    @property
    def content(self) -> bytes:
        if self.encoding == "base64":
            return from_base64(str(self.get_payload()).encode(errors="ignore"))
        content = self.get_payload(decode=True)
        assert isinstance(content, bytes)
        return content


class PartParser:
    """Parses a message, and those that it attaches as files, within one set of limits."""

    def __init__(self) -> None:
        self._parts, self._steps = 0, 0
        self._seen: set[str] = set()

    def parse(self, raw: bytes, depth: int = 0) -> Part:
        if depth:
            self.count(depth)
        head = re.split(rb"\n\r?\n", raw, maxsplit=1)[0]
        if re.search(rb"(?im)^content-(type|transfer-encoding)[ \t]*:", head):
            # Clients pass over a line that is no field, where Python would end the header.
            fields = re.sub(rb"(?m)^([!-9;-~]+)[ \t]+:", rb"\1:", head)
            raw = _STRAY_LINE.sub(b"X-Stray: ", fields) + raw[len(head) :]
        message = BytesParser(partial(Part, self, depth)).parsebytes(raw)
        assert isinstance(message, Part)
        return message

    def count(self, depth: int) -> None:
        self._parts += 1
        if depth > limits.MIME_DEPTH:
            raise PastLimitError(f"nested past the limit of {limits.MIME_DEPTH} levels")
        if self._parts > limits.MIME_PARTS:
            raise PastLimitError(f"over the limit of {limits.MIME_PARTS:,} parts")

    def field(self, name: str, value: str) -> Any:
        value = re.sub(r";[;\s]*;", ";", value)
        if value not in self._seen:
            self._seen.add(value)
            self._steps += len(value) * (len(value) + 256)
        if self._steps > _MOST_STEPS:
            raise PastLimitError("MIME fields past their limit")
        return _field(name, value)


@lru_cache(maxsize=1 << 10)
def _field(name: str, value: str) -> Any:
    """Many senders leave out a parameter's quotes or semicolon, so those are put in."""

    def quoted(found: re.Match[str]) -> str:
        text = found[2] if found[3] is None else found[3].replace("\\", "\\\\")
        if found[1].lower().startswith("boundary"):
            text = text.replace("=?", "=\\?")  # no encoded word
        return f'; {found[1]}="{text}"'

    value = re.sub("[\r\n]", "", value).strip()
    field: Any = _REGISTRY(name, value)
    return _REGISTRY(name, _PARAMETER.sub(quoted, value)) if field.defects else field


def from_base64(encoded: bytes) -> bytes:
    """Decoding starts afresh after padding, and a last odd character is dropped."""
    runs = re.sub(rb"[^A-Za-z0-9+/=]+", b"", encoded).split(b"=")
    whole = (run[:-1] if len(run) % 4 == 1 else run for run in runs if run)
    return b"".join(binascii.a2b_base64(run + b"==") for run in whole)


def marked_codec(content: bytes) -> str | None:
    """The codec that a byte order mark names. It overrules any label."""
    return next((own for mark, own in _BYTE_ORDER_MARKS.items() if content.startswith(mark)), None)


def codec_of(label: str) -> str | None:
    """Python's name for what clients mean by a charset, which is often a superset of it."""
    known = webencodings.lookup(label)
    if known and known.name not in ("replacement", "x-user-defined"):
        name = known.codec_info.name
        return {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}.get(name, name)
    for spelling in label, re.sub(r"(?i)^(x-)?((windows|cp|ibm)-?(?=\d))?", _code_page, label):
        try:
            "a".encode(spelling)
        except (LookupError, ValueError):
            continue
        return None if codecs.lookup(spelling).name in _NOT_CHARSETS else spelling
    return None


def _code_page(prefix: re.Match[str]) -> str:
    return "cp" if prefix[2] else ""
