"""The address rule alone: nothing here opens a socket."""

import pytest

from apps.core.errors import Denied
from apps.core.outbound import check_open_to_staff


@pytest.mark.parametrize(
    "host",
    [
        "127.0.0.1",
        "10.1.2.3",
        "169.254.0.9",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fd00::1",
        "fe80::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
def test_private_addresses_are_closed_to_staff_in_every_spelling(host):
    with pytest.raises(Denied):
        check_open_to_staff(host)


@pytest.mark.parametrize("host", ["93.184.216.34", "2606:2800:220:1::1"])
def test_public_addresses_are_open(host):
    assert check_open_to_staff(host) is None
