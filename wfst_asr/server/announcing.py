"""Telling Home Assistant, by Zeroconf, that a Wyoming server is here."""

from __future__ import annotations

import ipaddress
import re
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from wfst_asr.errors import AsrError

_MDNS_GROUP = "224.0.0.251", 5353


@asynccontextmanager
async def announced(name: str, host: str, port: int) -> AsyncIterator[None]:
    """Only on the interfaces that the server listens on."""
    from ifaddr import get_adapters
    from zeroconf import Error, InterfaceChoice, ServiceInfo
    from zeroconf.asyncio import AsyncZeroconf

    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]{0,59}", name):
        raise AsrError("the name for --zeroconf takes up to 60 letters, digits and hyphens")
    is_everywhere, kind = ipaddress.ip_address(host).is_unspecified, "_wyoming._tcp.local."
    own = (str(address.ip) for adapter in get_adapters() for address in adapter.ips if address.is_IPv4)
    addresses = announced_addresses(own, routed_address()) if is_everywhere else [host]
    service = ServiceInfo(kind, f"{name}.{kind}", port, parsed_addresses=addresses, server=f"{name}.local.")
    async with AsyncZeroconf(InterfaceChoice.All if is_everywhere else [host]) as zeroconf:
        try:
            await zeroconf.async_register_service(service, allow_name_change=True)
        except Error as cause:
            raise AsrError(f"cannot announce the server: {type(cause).__name__}") from cause
        yield


def announced_addresses(addresses: Iterable[str], routed: str | None) -> list[str]:
    """The routed one alone, if there is one. Home Assistant tries only one, and Docker's bridge leads it nowhere."""
    reachable = [one for one in addresses if not ipaddress.ip_address(one).is_loopback]
    return [routed] if routed in reachable else reachable


def routed_address() -> str | None:
    """The one that this machine would send from to mDNS's group. Connecting a UDP socket sends nothing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect(_MDNS_GROUP)
        except OSError:
            return None
        return str(probe.getsockname()[0])
