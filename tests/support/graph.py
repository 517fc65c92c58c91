"""Sources for the graph's tests, published without a sync, so that nothing is extracted or embedded."""

from apps.connectors.kinds import Document, Listed
from apps.connectors.models import Connector
from apps.sources import publishing
from apps.sources.models import Source


def connector(company, name="docs"):
    if not company.all(Connector).filter(name=name).exists():
        (company.folder / name).mkdir()
        company.apply(connectors=[{"name": name, "type": "files", "config": {"path": name}, "readers": ["everyone"]}])
    return company.get(Connector, name=name)


def publish(company, path, text="Some text.", readers=None, **terms):
    terms |= {"inherits_readers": False, "readers": readers} if readers is not None else {}
    reading = publishing.Reading(Listed(path, ""), Document(path, text, ""), terms=terms)
    [source] = publishing.publish(connector(company), [reading]).sources
    return Source.objects.get(pk=source.pk).current


def remove(company, path):
    publishing.withdraw(connector(company), [path])
