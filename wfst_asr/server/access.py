"""Who may connect, and how much each may ask for."""

from __future__ import annotations

import hmac
import ipaddress
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from wfst_asr.errors import AsrError

MOST_MESSAGE_BYTES = 1 << 20


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    token: str | None = None
    no_auth: bool = False
    allow_origin: Sequence[str] = ()
    max_connections: int = 500
    idle_timeout: float = 60.0
    client_memory: int = 800
    """In megabytes."""

    def check(self, *, has_tokens: bool) -> None:
        """Refuse to be open to the network by accident."""
        if self.token and not has_tokens:
            raise AsrError("the Wyoming protocol has no way to send a token; use --no-auth on a network that you trust")
        if not (is_loopback(self.host) or self.token or self.no_auth):
            way = "--token, or --no-auth" if has_tokens else "--no-auth"
            raise AsrError(f"anyone who can reach '{self.host}' could use the server; pass {way} to allow that")

    def accepts_token(self, offered: Sequence[str]) -> bool:
        return not self.token or any(
            hmac.compare_digest(one.encode(errors="replace"), self.token.encode()) for one in offered
        )

    def accepts_page(self, origin: str | None, host: str) -> bool:
        """Whether to answer a request with these Origin and Host headers."""
        allowed = [page.rstrip("/").lower() for page in self.allow_origin]
        same_origin = {f"http://{host.lower()}", f"https://{host.lower()}"}
        if origin is not None and origin.lower() not in same_origin:
            return origin.lower() in allowed
        if self.token or not same_origin.isdisjoint(allowed):
            return True
        # A page can point its own domain at this machine, and then its origin looks like ours.
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return (
                "." not in name
                or name in (self.host.lower(), socket.gethostname().lower())
                or bool(ipaddress.ip_address(name))
            )
        except ValueError:
            return False

    def address(self, scheme: str, port: int) -> str:
        return f"{scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@contextmanager
def binding(access: Access, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise AsrError(f"cannot listen on {access.host} port {port}: {cause.strerror}") from cause
