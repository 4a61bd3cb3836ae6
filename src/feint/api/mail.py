"""Raw messages, as the rows that a model of mail takes."""

from collections.abc import Iterable
from email.message import Message
from typing import Any

import polars as pl

from feint.core.errors import InputError
from feint.io.mail import message_frame
from feint.io.messages import read_message
from feint.io.options import FileOptions


def read_mail(
    messages: bytes | Message | Iterable[bytes | Message],
    *,
    model: Any = None,
    encoding: str | None = None,
) -> pl.DataFrame:
    """Read raw messages as the commands read them.

    Parameters
    ----------
    messages : bytes, email.message.Message, or an iterable of those
        A `mailbox.mbox` or a `mailbox.Maildir` is such an iterable.
    model : InspectionPolicy or DeletionRobustClassifier, optional
        The fitted model that is to score the rows. It gets the parts that it was fitted to.
    encoding : str, default UTF-8
        Of text that declares none.

    Returns
    -------
    polars.DataFrame
        A row for each message, with the text columns "from", "subject" and "body". A malformed
        message gives what could be read of it, and a warning.
    """
    FileOptions(encoding).checked()
    parts = "all" if model is None else _parts_of(model)
    single = isinstance(messages, bytes | bytearray | memoryview | Message | str)
    each: Iterable[object] = (
        messages if not single and isinstance(messages, Iterable) else [messages]
    )
    read = [read_message(_raw(message), encoding, parts) for message in each]
    frame = message_frame([f"row {row}" for row in range(len(read))], read)
    return frame.select("from", "subject", "body")


def _raw(message: object) -> bytes:
    if isinstance(message, bytes | bytearray | memoryview):
        return bytes(message)
    if not isinstance(message, Message):
        raise InputError(
            f"A message must be bytes or an email.message.Message, not a {type(message).__name__}. "
            "Read its file with Path.read_bytes(), since a message names its own charsets."
        )
    try:
        return message.as_bytes()
    except UnicodeEncodeError:  # it was parsed from a string, which is no longer in its charset
        raise InputError(
            "A message that was parsed from a string has lost its bytes. Pass the bytes themselves."
        ) from None


def _parts_of(model: Any) -> str:
    from feint.api.classifier import DeletionRobustClassifier, fitted_classifier
    from feint.api.policy import InspectionPolicy, fitted_policy

    if isinstance(model, DeletionRobustClassifier):
        return fitted_classifier(model).linear.schema.mail_parts
    if isinstance(model, InspectionPolicy):
        return fitted_policy(model).rule.schema.mail_parts
    raise InputError(f"model must be a fitted model of feint's, not a {type(model).__name__}.")
