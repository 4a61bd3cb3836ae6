"""Telling what kind of file a path holds, and choosing its reader."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

from feint.core.errors import InputError
from feint.io import arff, libsvm, limits, mail, streams, zeek
from feint.io.delimited import Delimited
from feint.io.file_cells import FileCells
from feint.io.json_lines import json_cells
from feint.io.options import FileOptions
from feint.io.parquet import parquet_frames
from feint.io.totals import without_totals
from feint.io.workbooks import sheet_cells

_ZIP, _OLD_EXCEL, _PARQUET = (b"PK\x03\x04", b"PK\x05\x06"), b"\xd0\xcf\x11\xe0", b"PAR1"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_JSON = re.compile(rb'(\xef..)?\s*\[?\s*{\s*"')
_UNREAD = {
    b"\x28\xb5\x2f\xfd": "is packed with zstd. Pipe it in: zstd -dc FILE | feint ... -",
    b"7z\xbc\xaf\x27\x1c": "is a 7z archive. Unpack it first.",
    b"Rar!\x1a\x07": "is a RAR archive. Unpack it first.",
    b"!BDN": "is an Outlook store. Export it as mbox first.",
    b"ARROW1\0": "is in Arrow's format. Save it as Parquet.",
    b"\x93NUMPY": "is a NumPy array. Save it as CSV or Parquet.",
}


@dataclass(frozen=True)
class FileSource:
    batches: Callable[[], Iterator[FileCells]]  # each call reads from the start
    typed: bool = False
    mail: bool = False
    plain_points: bool = True  # as in `Notation`
    packed: bool = False
    keyed: bool = False  # whether each row names its own columns
    added: tuple[str, ...] = ()  # as in `Table`


@contextmanager
def opened(
    path: Path, options: FileOptions, wanted: Collection[str], only_wanted: bool
) -> Iterator[FileSource]:
    with ExitStack() as copies:
        with streams.refusing_damage():
            choice = _FormatChooser(options, wanted, only_wanted, copies)
            name = "stdin" if str(path) == "-" else path.resolve().name
            source = choice.source(copies.enter_context(streams.on_disk(path)), name)
        yield source


@dataclass(frozen=True)
class _FormatChooser:
    options: FileOptions
    wanted: Collection[str]
    only_wanted: bool
    copies: ExitStack

    def source(self, path: Path, name: str, inner: bool = False) -> FileSource:
        if path.is_dir():
            return self._mail(partial(streams.folder_members, path), name)
        with path.open("rb") as file:
            packed = streams.is_compressed(file.read(10))
        with streams.open_bytes(path) as file:
            opening, suffix = file.read(1 << 12), streams.suffix(name)
            if packed and opening.startswith((*_ZIP, _OLD_EXCEL, _PARQUET)):
                file.seek(0)
                path = self.copies.enter_context(streams.copied(file, name, limits.UNPACKED_BYTES))
        for magic, advice in _UNREAD.items():
            if opening.startswith(magic):
                raise InputError(f"The file {advice}")

        if opening.startswith(_ZIP):
            parts = streams.zip_names(path)
            if "manifest.json" in parts:
                raise InputError("This is a model file, not a table. Check the arguments' order.")
            if suffix != ".xlsx" and not parts & _WORKBOOK_PARTS and not inner:
                return self._archive(partial(streams.zip_members, path), name)
        if opening.startswith((*_ZIP, _OLD_EXCEL)) or suffix in (".xlsx", ".ods"):
            sheet = partial(sheet_cells, path, self.options.sheet, self.wanted)
            return FileSource(partial(without_totals, sheet))
        if re.match(rb"(?s).{257}ustar( ? ?)\0", opening) and not inner:
            return self._archive(partial(streams.tar_members, path), name)
        if re.match(rb"PAR1[\0-\x1f]", opening) or suffix in (".parquet", ".pq"):
            frames = partial(parquet_frames, path, self.wanted, self.only_wanted)
            return FileSource(lambda: map(FileCells, frames()), typed=True)
        if suffix in (".eml", *mail.MBOX_SUFFIXES) or (
            mail.looks_like_mail(opening) and suffix not in (".csv", ".tsv")
        ):
            return self._mail(partial(_alone, path, name), Path(name).stem)
        return replace(self._text(path, suffix, opening), packed=packed)

    def _text(self, path: Path, suffix: str, opening: bytes) -> FileSource:
        options, wanted = self.options, self.wanted
        if suffix in (".json", ".jsonl", ".ndjson") or _JSON.match(opening):
            return FileSource(
                partial(json_cells, path, options, wanted, self.only_wanted), keyed=True
            )
        if options.separator is None:
            if zeek.OPENING.match(opening):
                return FileSource(partial(zeek.zeek_cells, path, options, wanted))
            if suffix == ".arff" or arff.OPENING.match(opening):
                return FileSource(partial(arff.arff_cells, path, options.encoding))
            if suffix in libsvm.SUFFIXES or libsvm.OPENING.match(opening):
                pairs = partial(
                    libsvm.libsvm_cells, path, options.encoding, wanted, self.only_wanted
                )
                return FileSource(pairs, typed=True, added=(libsvm.LABEL,))
        text = Delimited.open(path, options, wanted)
        cells = partial(without_totals, text.cells)
        return FileSource(cells, plain_points=text.dialect.separator == ",")

    def _archive(self, members: Callable[[], Iterator[streams.Member]], name: str) -> FileSource:
        """An archive of one file is that file, packed. Any other holds mail."""
        with closing(members()) as found:  # type: ignore[type-var]
            places = [place for place, _ in islice(found, 2)]
        if len(places) != 1 or not (mail.is_table(places[0]) or len(places[0].parts) == 1):
            return self._mail(members, re.sub(r"(?i)\.(zip|tgz|tar(\.\w+)?)$", "", name))
        for _, file in members():
            copy = self.copies.enter_context(streams.copied(file))
        return self.source(copy, places[0].name, inner=True)

    def _mail(self, members: Callable[[], Iterator[streams.Member]], root: str) -> FileSource:
        def batches() -> Iterator[FileCells]:
            encoding, parts = self.options.encoding, self.options.mail_parts
            yield FileCells(mail.mail_frame(members(), root, encoding, parts))

        return FileSource(batches, typed=True, mail=True)


def _alone(path: Path, name: str) -> Iterator[streams.Member]:
    with streams.open_bytes(path) as file:
        yield PurePosixPath(name.encode(errors="backslashreplace").decode()), file
