"""Telling Home Assistant, by Zeroconf, that a Wyoming server is here."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wfst_asr.errors import AsrError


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
    addresses = [one for one in own if not one.startswith("127.")] if is_everywhere else [host]
    service = ServiceInfo(kind, f"{name}.{kind}", port, parsed_addresses=addresses, server=f"{name}.local.")
    async with AsyncZeroconf(InterfaceChoice.All if is_everywhere else [host]) as zeroconf:
        try:
            await zeroconf.async_register_service(service, allow_name_change=True)
        except Error as cause:
            raise AsrError(f"cannot announce the server: {type(cause).__name__}") from cause
        yield
