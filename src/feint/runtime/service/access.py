"""Who may ask. Whoever can query scores can learn the policy."""

import hmac
import ipaddress
from collections.abc import Iterable
from functools import lru_cache

from feint.core.errors import InputError

MAKE_SECRET = "$(python -c 'import secrets; print(secrets.token_hex(32))')"
_SHORTEST_TOKEN = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_secrets(host: str, key: bytes, token: bytes | None) -> None:
    if not key:
        raise InputError(
            "FEINT_KEY is not set. It is the secret behind every draw. Make one, and keep it:\n"
            f"  export FEINT_KEY={MAKE_SECRET}"
        )
    make = f"Make one:\n  export FEINT_TOKEN={MAKE_SECRET}"
    if token is None:
        if not is_loopback(host):
            raise InputError(
                f"--host {host!r} is not a loopback address, so it needs a bearer token: whoever "
                f"can query scores can learn the policy. {make}"
            )
    elif len(token) < _SHORTEST_TOKEN or not all(0x20 < byte < 0x7F for byte in token):
        raise InputError(
            f"FEINT_TOKEN needs at least {_SHORTEST_TOKEN} ASCII characters, and no space. {make}"
        )
    elif token == key:
        raise InputError(f"FEINT_TOKEN must differ from FEINT_KEY, since clients hold it. {make}")


def objection(
    headers: Iterable[tuple[bytes, bytes]], token: bytes | None
) -> tuple[int, str] | None:
    """The status and the reason, if a request with these headers must be refused."""
    sent = dict(headers)
    if token is not None:
        scheme, _, given = sent.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token):
            return None
        return 401, "Send the service's FEINT_TOKEN in the header 'Authorization: Bearer TOKEN'."
    # A web page can reach a loopback port through its reader's browser, as can a proxy's clients.
    if b"origin" in sent or not _names_loopback(sent.get(b"host", b"localhost")):
        return 403, "Requests from web pages or for other host names need FEINT_TOKEN to be set."
    return None


@lru_cache(maxsize=16)
def _names_loopback(header: bytes) -> bool:
    host = header.decode("latin-1")
    return is_loopback(host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0])
