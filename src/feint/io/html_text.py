"""The text of an HTML page. Nothing in it is fetched or run."""

import re
from collections import Counter
from html.parser import HTMLParser

_CODE = "script", "style"
_LITERAL = *_CODE, "iframe", "noembed", "noframes", "textarea", "title", "xmp"  # hold no tags
_INLINE = {"a", "b", "big", "em", "font", "i", "s", "small", "span", "strong", "sub", "sup", "u"}
_BLOCK = re.compile(
    r"address|article|aside|blockquote|body|br|button|caption|center|d[dlt]|details|dialog|di[rv]"
    r"|fieldset|figcaption|figure|footer|form|h[1-6r]|header|hgroup|iframe|img|input|legend|li"
    r"|listing|main|marquee|menu|nav|[ou]l|option|p|pre|section|select|summary|t[dhr]|table"
    r"|textarea|title|xmp|text"
)
_EMPTY = re.compile(r"area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_UNSHOWN = {"noembed", "noframes", "template", "title"}
_HIDING = re.compile(
    r"(?i)display\s*:\s*none|mso-hide\s*:\s*all|visibility\s*:\s*(hidden|collapse)"
    r"|position\s*:\s*(absolute|fixed)|(?<![\w-])color\s*:\s*transparent"
    r"|(?<![\w-])(font-size|font|opacity|(max-)?width)\s*:\s*"
    r"(0*+\.0\d*+|0++\.?|[01](\.\d*+)?p[xt])(?![\d.])"
)
_IN_LINE = re.compile(r"(?i)display\s*:\s*(inline|contents)")
_OUT_OF_LINE = re.compile(r"(?i)display\s*:\s*(block|flex|grid|list-item|table)")


class _Page(HTMLParser):
    """A page's text, parted at all but the commonest inline tags, and its addresses."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.links: list[str] = []

    def read(self, html: str) -> str:
        # Python's parser ends comments and scripts elsewhere than browsers do.
        html = re.sub(r"<!---?>", "<!---->", html).replace("--!>", "-->").replace("<![", "<!-[")
        html = re.sub(rf"(?i)</({'|'.join(_LITERAL)})(?=[\s/])", r"</\1><!", html)
        # close() takes quadratic time on unclosed tags, so a last tag flushes the text instead.
        self.feed(html + "<br>")
        links = (link for link in self.links if not link.startswith("data:"))
        return re.sub(r"\s+", " ", " ".join(["".join(self.pieces), self.rawdata, *links]))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.links += [link for name, link in attrs if name in ("href", "src") and link]
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag not in _INLINE:  # so that fr<b>e</b>e stays one word
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in _CODE:
            self.pieces.append(data)


class _LaidOutPage(_Page):
    """Parts text only where a browser would, and also keeps it without what seems hidden."""

    CDATA_CONTENT_ELEMENTS = _LITERAL  # type: ignore[misc]

    def __init__(self, html: str) -> None:
        super().__init__()
        self.shown: list[str] = []
        self._rules = _style_rules(html)
        self._open: list[tuple[str, bool, str]] = []  # tag, whether hidden, and the text at its end
        self._counts: Counter[str] = Counter()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in reversed(attrs)}
        self.links += filter(None, map(values.get, ("href", "src", "action", "alt", "value")))
        classes = (f".{name}" for name in values.get("class", "").split())
        rules = (self._rules.get(own, "") for own in (tag, f"#{values.get('id')}", *classes))
        style = ";".join([*rules, values.get("style", "")])
        hidden = self._hidden or tag in _UNSHOWN or "hidden" in values
        hidden = hidden or bool(_HIDING.search(style))
        block = _OUT_OF_LINE.search(style) or (_BLOCK.fullmatch(tag) and not _IN_LINE.search(style))
        turned = tag == "bdo" and values.get("dir", "").lower() == "rtl"
        self._add("\u202e" if turned else " " if block else "", hidden)
        if not _EMPTY.fullmatch(tag):
            self._open.append((tag, hidden, "\u202c" if turned else " " if block else ""))
            self._counts[tag] += 1

    def handle_endtag(self, tag: str) -> None:
        if not self._counts[tag] and tag in ("p", "br"):  # browsers ignore any other stray end
            self._add(" ", self._hidden)
        closed = None
        while self._counts[tag] and closed != tag:
            closed, hidden, end = self._open.pop()
            self._counts[closed] -= 1
            self._add(end, hidden)

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in _CODE:
            self._add(data, self._hidden)

    @property
    def _hidden(self) -> bool:
        return bool(self._open) and self._open[-1][1]

    def _add(self, text: str, hidden: bool) -> None:
        self.pieces.append(text)
        if not hidden:
            self.shown.append(text)


def _style_rules(html: str) -> dict[str, str]:
    """What style sheets say of layout, by the last tag, class or id of each selector."""
    rules = {}
    for sheet in re.split(r"(?i)<style\b", html)[1:]:
        sheet = re.split(r"(?i)</style", sheet.partition(">")[2], maxsplit=1)[0]
        for rule in sheet.split("}"):
            before, _, declared = rule.rpartition("{")
            found = (way.search(declared) for way in (_HIDING, _IN_LINE, _OUT_OF_LINE))
            if layout := ";".join(" ".join(own[0].split())[:99] for own in found if own):
                for selector in before.rpartition("{")[2].split(","):
                    rules["".join(re.findall(r"[.#]?[\w-]+", selector)[-1:])] = layout
    return rules


def plain_text(html: str) -> str:
    """A page's words and the addresses that it links to, as models of formats 1 and 2 read it."""
    return _Page().read(html)


def all_text(html: str) -> str:
    """A page's words, hidden or not, its addresses and labels, and words that hidden text splits.

    Styles are only guessed at, so nothing is dropped on their account.
    """
    page = _LaidOutPage(html)
    text = page.read(html)
    known = set(text.split())
    joined = (word for word in "".join(page.shown).split() if word not in known)
    return " ".join([text, *dict.fromkeys(joined)])
