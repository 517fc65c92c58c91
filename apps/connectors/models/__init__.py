from apps.connectors.models.account import LinkedAccount
from apps.connectors.models.binding import ToolBinding
from apps.connectors.models.check import HealthCheck
from apps.connectors.models.connector import OAUTH_FIELDS, RETRY_AFTER, Connector, on_address_set
from apps.connectors.models.layout import TableLayout

__all__ = [
    "OAUTH_FIELDS",
    "RETRY_AFTER",
    "Connector",
    "HealthCheck",
    "LinkedAccount",
    "TableLayout",
    "ToolBinding",
    "on_address_set",
]
