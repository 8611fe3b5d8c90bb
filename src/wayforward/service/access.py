"""Who may call the service."""

import hmac
import ipaddress
import os
import re

from wayforward.errors import WayforwardError, quoted

TOKEN_VARIABLE = "WAYFORWARD_TOKEN"


def required_token(host: str, *, allow_no_token: bool) -> str | None:
    """The token that callers must show. Without one, only this machine may call, unless that is waived."""
    token = os.environ.get(TOKEN_VARIABLE)
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise WayforwardError(
            f"{TOKEN_VARIABLE} is empty, or holds a space or a character beyond ASCII. Correct or unset it."
        )
    if token is None and not allow_no_token and not _is_loopback(host):
        raise WayforwardError(
            f"On {quoted(host)}, other machines could query the model. Set {TOKEN_VARIABLE}, or add "
            "--allow-no-token if something in front of the service checks its callers."
        )
    return token


def shows_token(authorization: str, token: str) -> bool:
    scheme, _, shown = authorization.partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(shown.strip().encode(), token.encode())


def names_loopback(host_header: str) -> bool:
    """A web page can point its own name at this machine, but its requests still carry that name."""
    return _is_loopback(re.sub(r":\d*$", "", host_header).strip("[]").lower())


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
