"""Chat, through Apprise.

Apprise opens its own sockets, and can also run commands and read files. So a URL must be for a service whose host is
its vendor's, or for a host that the operator has listed, and may carry only options that name a room.
"""

import re
from typing import Any

from django.conf import settings

from apps.core.errors import Denied, UpstreamDown

FIXED_HOST = ("slack", "discord", "gchat", "tgram", "wxteams")
TEAMS = "workflows"
TEAMS_HOSTS = (".logic.azure.com", ".api.powerplatform.com")
SELF_HOSTED = ("mmost", "mmosts", "rocket", "rockets")
SCHEMES = (*FIXED_HOST, TEAMS, *SELF_HOSTED)

_OPTION = r"(channels?|to|thread|mode|pa)=[\w#@.,%-]+"
_URL = re.compile(rf"(?P<scheme>[a-z]+)://[\w#@.:/%+=~-]+(\?{_OPTION}(&{_OPTION})*)?", re.ASCII)
_HOST = re.compile(r"[a-z0-9.-]+")


def open_service(url: str) -> Any:
    """Raises `Denied`, without quoting the URL, unless Cortex may send to it."""
    import apprise  # slow to import, and few processes need it

    match = _URL.fullmatch(url.strip())
    if not match or match["scheme"] not in SCHEMES:
        known = ", ".join(f"{scheme}://" for scheme in SCHEMES)
        raise Denied(f"A chat URL starts with one of {known}, and has no option but channel, to, thread, mode or pa.")
    service = apprise.Apprise.instantiate(match[0], asset=apprise.AppriseAsset(app_id="Cortex", http_redirects=False))
    if service is None:
        raise Denied(f"It is not a complete {match['scheme']}:// URL. See Apprise's documentation for the service.")
    host = str(service.host).lower()
    is_teams = match["scheme"] == TEAMS and _HOST.fullmatch(host) and host.endswith(TEAMS_HOSTS)
    place = f"{host}:{service.port}" if service.port else host
    if not (match["scheme"] in FIXED_HOST or is_teams or place in settings.CORTEX_CHAT_HOSTS):
        raise Denied("The operator must list this chat server, with its port, in CORTEX_CHAT_HOSTS.")
    return service


def post(url: str, text: str) -> None:
    if not open_service(url).notify(body=text):
        raise UpstreamDown("The chat service could not be reached, or refused the message.")
