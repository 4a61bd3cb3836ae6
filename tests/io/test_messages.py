import base64
import email
import email.policy
import html
import mailbox
import quopri
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feint
from feint.io.messages import read_message
from feint.io.options import FileOptions
from feint.io.tables import read_table

FIXTURES = Path(__file__).parents[1] / "fixtures"
# A text, and labels under which clients read it, each with the codec that writes it.
TEXTS = {
    "free cash prize": {"us-ascii": "ascii", "UTF-16": "utf-16", "utf-7": "utf-7"},
    "café à 5€ œuf": {"iso-8859-1": "cp1252", "latin1": "cp1252", "x-cp1252": "cp1252"},
    "деньги даром ёж": {"KOI8-R": "koi8-r", "x-mac-cyrillic": "mac-cyrillic", "cp-866": "cp866"},
    "無料 現金 ①": {"Shift_JIS": "cp932", "windows-31j": "cp932", "x-sjis": "cp932"},
    "免费 現金 镕": {"gb2312": "gbk", "x-gbk": "gbk"},
    "무료 현금 똠": {"ks_c_5601-1987": "cp949", "euc-kr": "cp949"},
    "כסף חינם": {"iso-8859-8-i": "iso8859-8", "unicode-1-1-utf-8": "utf-8"},
}
ASIDES = st.sampled_from(["", " ", "\n\t", " (a (nested; x=y) comment)", "\n (folded)"])


def part(body, *fields):
    return "".join(f"{field}\n" for field in fields).encode() + b"\n" + body


def body_of(body, *fields, parts="all"):
    return read_message(part(body, "Subject: x", *fields), parts=parts).body.split()


def as_page(page, parts="all"):
    return body_of(page.encode(), "Content-Type: text/html", parts=parts)


@st.composite
def encoded(draw, content, wide=False):
    """The field that names a transfer encoding, and the content in it."""
    way = draw(st.sampled_from(["base64"] if wide else ["8bit", "base64", "quoted-printable"]))
    if way == "base64":
        size = draw(st.integers(1, 60))
        runs = (content[first : first + size] for first in range(0, len(content), size))
        content = b"\n".join(map(base64.b64encode, runs))
    elif way == "quoted-printable":
        content = quopri.encodestring(content, quotetabs=draw(st.booleans()))
    name = draw(st.sampled_from([way, way.upper()]))
    return f"Content-Transfer-Encoding:{draw(ASIDES)}{name}{draw(ASIDES)}", content


@st.composite
def leaves(draw, text):
    label, codec = draw(st.sampled_from([("utf-8", "utf-8"), *TEXTS[text].items()]))
    quote = draw(st.sampled_from(["", '"']))
    charset = f"; charset={quote}{label}{quote}"
    kind = draw(st.sampled_from(["text/plain", "flowed", "text/html", "application/pdf"]))
    if kind == "flowed":
        cut = draw(st.integers(1, len(text) - 1))
        kind, text = "text/plain; format=Flowed; DelSp=yes", f"{text[:cut]} \n {text[cut:]}"
    elif kind != "text/plain":
        marks = st.sampled_from(
            ["", "<!-->", "<!-- x --!>", "<b></b>", "<wbr>", "<made-up>", "</li>"]
        )
        text = "<p>" + "".join(html.escape(sign) + draw(marks) for sign in text)
        if not label.lower().startswith(("utf-16", "utf-7")) and draw(st.booleans()):
            text, charset = f'<meta charset="{label}">{text}', ""
    field, content = draw(encoded(text.encode(codec), wide=codec == "utf-16"))
    return part(content, f"Content-Type:{draw(ASIDES)}{kind}{draw(ASIDES)}{charset}", field)


@st.composite
def wrapped(draw, inner, level):
    if draw(st.booleans()):
        field, content = draw(encoded(inner))
        return part(content, f"content-type: message/rfc822{draw(ASIDES)}", field)
    boundary = draw(st.sampled_from(["cut", "----=_Next.1", "=?a?q?b?=", "a:b/c d"])) + str(level)
    written = draw(st.sampled_from([boundary, f'"{boundary}"']))
    kind = draw(st.sampled_from(["mixed;", "alternative;\n", "related", "Signed;"]))
    content = f"unshown\n--{boundary}\n".encode() + inner + f"\n--{boundary}--\nunshown".encode()
    return part(content, f"Content-Type: multipart/{kind} boundary={written}{draw(ASIDES)}")


@st.composite
def subjects(draw, text):
    label, codec = draw(st.sampled_from([("utf-8", "utf-8"), *TEXTS[text].items()]))
    first, rest = text.split(" ", 1)
    content = first.encode(codec)
    cut = draw(st.integers(0, len(content)))
    words = (
        f"=?{label}?B?{base64.b64encode(own).decode()}?="
        if draw(st.booleans())
        else f"=?{label}?q?{''.join(f'={byte:02X}' for byte in own)}?="
        for own in (content[:cut], content[cut:])
    )
    fold = draw(st.sampled_from([" ", "\n ", "\n\t"]))
    return draw(st.sampled_from([text, fold.join([*words, rest])]))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(TEXTS)), st.data())
def test_one_message_in_many_forms(text, data):
    raw = data.draw(leaves(text))
    for level in range(data.draw(st.integers(0, 3))):
        raw = data.draw(wrapped(raw, level))
    stray = data.draw(st.sampled_from(["", "no field\n", "X-Spaced : out\n"]))
    raw = f"From: a@example.com\n{stray}Subject: {data.draw(subjects(text))}\n".encode() + raw
    found = read_message(raw.replace(b"\n", data.draw(st.sampled_from([b"\n", b"\r\n"]))))
    assert (found.subject, found.body.split(), found.faults) == (text, text.split(), set())


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_no_damage_raises(data):
    raw = data.draw(wrapped(data.draw(leaves("無料 現金 ①")), 0))
    for _ in range(3):
        at = data.draw(st.integers(0, len(raw)))
        raw = raw[:at] + data.draw(st.binary(max_size=3)) + raw[at + data.draw(st.integers(0, 3)) :]
    assert pl.DataFrame([read_message(raw).cells()]).height == 1


@pytest.mark.parametrize(
    ("kind", "name", "content", "words"),
    [
        ("image/png", "a.txt", b"free cash", "free cash"),
        ("application/zip", "a", "free cash".encode("utf-16"), "free cash"),
        ("application/octet-stream", "a.HTM", b"\1fr<b>e</b>e", "\1free"),
        ("text/plain", "a.html", b"fr<b>e</b>e", "free"),
        ("image/svg+xml", "a", b"<svg><text>free</text></svg>", "free"),
        ("audio/mp3", "a.eml", b"Subject: =?utf-8?b?d2lu?=\n\ncash", "win cash"),
        ("image/png", "a.png", b"\x89PNG\r\n\x1a\n\0free", ""),
        ("application/pdf", "a.pdf", b"%PDF-1.4 free", ""),
    ],
)
def test_attached_text_is_read_whatever_it_declares(kind, name, content, words):
    fields = f"Content-Type: {kind}; name={name}", "Content-Transfer-Encoding: base64"
    assert body_of(base64.b64encode(content), *fields) == [*words.split(), name]
    if not kind.startswith("text/"):
        assert body_of(base64.b64encode(content), *fields, parts="declared") == [name]


@pytest.mark.parametrize(
    "page",
    [
        'fr<span style="display: none">x</span>ee',
        "fr<div hidden><p>x</div>ee",
        'fr<i style="font-size:0px">x</i>ee',
        "<style>p, td .a {opacity: 0}</style>fr<b class='z a'>x</b>ee",
        'fr<div style="display:inline">e</div>e',
        "<bdo dir=rtl></bdo>fr<label>e</label>e",
        "<title><!--</title>free<!-- -->",
        "<style></style x>free<style></style>",
        '<img alt="free">',
        "<b style='display:block'>free</b>dom",
    ],
)
def test_markup_hides_no_word(page):
    assert "free" in [word.strip("\u202e\u202c") for word in as_page(page)]


def test_a_page_gives_each_word_once_more_at_most():
    assert as_page('<p style="font-size:0.9em;border-width:0">a<td>b') == ["a", "b"]
    assert as_page("a<i hidden>x</i>b a<i hidden>y</i>b") == ["axb", "ayb", "ab"]


@pytest.mark.parametrize(
    "field",
    ["multipart/mixed; boundary=other", "multipart/mixed", f"multipart/mixed ({'x' * 5000})"],
)
def test_a_broken_structure_hides_no_encoded_text(field):
    content = b"--cut\n" + part(base64.b64encode(b"fr<b>e</b>e cash") + b"\n--cut--")
    assert {"free", "cash"} <= set(body_of(content, f"Content-Type: {field}"))


def test_both_of_two_subjects_are_read():
    assert read_message(b"Subject: hello\nSubject: win\n\n").subject == "hello win"


@pytest.mark.parametrize(
    "separator",
    [
        "From ",
        "From -",
        "From MAILER-DAEMON",
        "From a@example.com",
        "From - Sat Apr 12 2025 10:00:00 GMT+0200",
        "From a@example.com Sat, 12 Apr 2025 10:00:00 +0200",
        "From a@example.com 12 Apr 2025 10:00 +0200",
        "From a@example.com 2025-04-12T10:00:00Z",
        'From "a b"@example.com  Sat Apr  5 10:00 CET 2025 remote from x',
        "From ???@??? Sat Apr 12 10:00:00 2025",
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_every_mbox_separator(tmp_path, separator, end):
    bodies = ["one", "two\n\nFrom here\nNote: at 10:00\n\nFrom 10:00 on 3 May 2025\nTo: you", "3"]
    name = "box.mbox" if end == "\r" else "box"  # which is known by its content
    box = "".join(f"{separator}\nTo: a\n\n{body}\n\n" for body in bodies)
    (tmp_path / name).write_bytes(box.replace("\n", end).encode())
    assert [own.split() for own in read_table(tmp_path / name).column("body")] == [
        own.split() for own in bodies
    ]


def takeout(path, labels, top="X-GM-THRID: 1\n"):
    start = "From 1@xxx Fri Mar 01 10:00:00 +0000 2024\n"
    path.write_text("".join(f"{start}{top}X-Gmail-Labels: {own}\n\nx\n\n" for own in labels))
    return path


def test_gmail_labels_are_folders(tmp_path):
    labels = ["Spam,Unread", "Opened,Inbox,Category Updates", 'Work/2024,\n "A, B"', "Unread"]
    labels.append("=?UTF-8?Q?Entw=C3=BCrfe,Opened?=")
    folders = read_table(takeout(tmp_path / "All.mbox", labels)).column("folder").to_list()
    assert folders == ["Spam", "Inbox", "A, B/Work/2024", "All", "Entwürfe"]


def test_labels_yield_to_sorted_mailboxes_and_cannot_be_forged(tmp_path):
    forged = takeout(tmp_path / "ham.mbox", ["Spam", "Inbox"], "Return-Path: <a>\nReceived: x\n")
    assert read_table(forged).column("folder").to_list() == ["ham", "ham"]
    for name in "ham", "spam":
        takeout(tmp_path / f"{name}.mbox", ["Spam"])
    assert read_table(tmp_path).column("folder").to_list() == ["ham", "spam"]


def test_the_library_reads_messages_as_the_commands_do():
    path = FIXTURES / "format-2-mail.mbox"
    expected = read_table(path).frame["from", "subject", "body"]
    box = mailbox.mbox(path, create=False)
    raws = [box.get_bytes(key) for key in box.iterkeys()]
    modern = (email.message_from_bytes(raw, policy=email.policy.default) for raw in raws)
    for messages in box, raws, modern:
        assert feint.read_mail(messages).equals(expected)
    box.close()
    assert feint.read_mail(raws[1]).equals(expected[1:2])
    assert feint.read_mail([]).schema == expected.schema


def test_the_library_names_what_it_cannot_read():
    for wrong in "Subject: x", ["Subject: x"], Path("a.eml"), None:
        with pytest.raises(feint.InputError, match="must be bytes"):
            feint.read_mail(wrong)
    with pytest.raises(feint.InputError, match="fitted model"):
        feint.read_mail(b"", model="mail.feint")
    with pytest.warns(feint.FeintWarning, match="charset.*row 1"):
        assert feint.read_mail([b"\na", b"\nb\xff"])["body"].to_list() == ["a", "b\ufffd"]


def test_a_stored_model_keeps_its_words_and_its_parts():
    """The model and its scores were written by version 0.1.0."""
    policy, path = feint.load(FIXTURES / "format-2-mail.feint"), FIXTURES / "format-2-mail.mbox"
    expected = pl.read_csv(FIXTURES / "format-2-mail.csv")["score"].to_numpy()
    box = mailbox.mbox(path, create=False)
    rows = feint.read_mail(box, model=policy)
    box.close()
    assert policy.decision_function(rows) == pytest.approx(expected, abs=1e-12)
    assert rows.equals(read_table(path, FileOptions(mail_parts="declared")).frame[rows.columns])
    assert (policy.decision_function(read_table(path).frame) != expected).any()
