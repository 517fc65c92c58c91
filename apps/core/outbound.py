"""HTTP to outside systems. The address is checked as the socket opens, so DNS cannot redirect it."""

import socket
from functools import partial
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

import aiohttp
from django.conf import settings

from apps.core.errors import Denied

NAT64 = ip_network("64:ff9b::/96")


def open_session(*, trusted: bool, connections: int, keep_alive: bool = True) -> aiohttp.ClientSession:
    """`trusted` says that the operator chose the address, which may then be a private one."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=connections, force_close=not keep_alive, socket_factory=partial(_open_socket, trusted)
        ),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
        headers={"User-Agent": f"cortex/{settings.CORTEX_VERSION}"},
    )


def check_open_to_staff(host: str) -> None:
    """Raises `Denied` unless a connector set up by staff may reach this IP address."""
    address = ip_address(host)
    if isinstance(address, IPv6Address):
        embedded = ip_address(int(address) & 0xFFFFFFFF) if address in NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or embedded or address
    public = address.is_global and not address.is_multicast
    if not public and not any(address in network for network in settings.CORTEX_STAFF_NETWORKS):
        raise Denied(
            "The connector's address is a private one. Only the operator may point Cortex at it, "
            "or allow staff to with CORTEX_STAFF_NETWORKS."
        )


def _open_socket(trusted: bool, address_info: Any) -> socket.socket:
    family, kind, protocol, _, (host, *_) = address_info
    if not trusted:
        check_open_to_staff(host)
    return socket.socket(family, kind, protocol)
