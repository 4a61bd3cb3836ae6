"""What settles a file that could be read in more than one way."""

from dataclasses import dataclass, replace

from feint.core.errors import InputError

_SEPARATORS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_MARKS = {".": ".", "point": ".", "dot": ".", ",": ",", "comma": ","}


@dataclass(frozen=True)
class FileOptions:
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    mail_parts: str = "all"  # as in `Schema`
    keep_unreadable: bool = False  # whether a bad line is a row with a problem, or an error

    def checked(self) -> "FileOptions":
        """The same options, with characters in place of their names."""
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"--encoding {self.encoding} is not a known text encoding.") from None
        separator = self.separator and _SEPARATORS.get(self.separator.lower(), self.separator)
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n\0'):
            raise InputError(f"--separator takes one character or 'tab', not {self.separator!r}.")
        decimal = None if self.decimal is None else _MARKS.get(self.decimal.lower(), "")
        if decimal == "":
            raise InputError(f"--decimal takes a point or a comma, not {self.decimal!r}.")
        return replace(self, separator=separator, decimal=decimal)
