from apps.connectors.models import Connector, LinkedAccount

NAMES_NO_RECORD = {"connector_list", "connector_types"}


def arguments(demo):
    desk = {"connector": "desk"}
    return {
        "connector_list": {},
        "connector_types": {},
        "connector_schedule": desk | {"sync_every": "1h"},
        **dict.fromkeys(["connector_get", "connector_test", "connector_events"], desk),
    }


def furnish(demo):
    """Switched off, since nothing answers at its address."""
    address = "https://mail.invalid"
    oauth = {"client_id": "cortex", "token_url": f"{address}/token", "authorization_url": f"{address}/authorize"}
    mail = {"name": "mail", "type": "mcp", "config": {"url": address}, "enabled": False, "owner": "demo-admin"}
    demo.apply(connectors=[mail | oauth | {"auth_mode": "oauth_user"}])
    connector = demo.get(Connector, name="mail")
    LinkedAccount.objects.create(
        workspace=demo.workspace, connector=connector, person=connector.owner, audience=connector.audience
    )
