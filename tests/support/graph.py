"""Sources for the graph's tests, published without a sync, so that nothing is extracted or embedded."""

from apps.connectors.kinds import Document, Listed
from apps.connectors.models import Connector
from apps.graph import store, vocabulary
from apps.identity.audiences import Directory
from apps.sources import publishing
from apps.sources.models import Source


def connector(company, name="docs"):
    if not company.all(Connector).filter(name=name).exists():
        (company.folder / name).mkdir()
        company.arrange(connectors=[{"name": name, "type": "files", "config": {"path": name}, "readers": ["everyone"]}])
    return company.get(Connector, name=name)


def publish(company, path, text=None, readers=None, **terms):
    keys = [Directory(company.workspace.pk).key_of(name) for name in readers or ()]
    terms |= {"inherits_readers": False, "readers": keys} if readers is not None else {}
    reading = publishing.Reading(Listed(path, ""), Document(path, text or f"Some text of {path}.", ""), terms=terms)
    [source] = publishing.publish(connector(company), [reading]).sources
    return Source.objects.get(pk=source.pk).current


def remove(company, path):
    publishing.withdraw(connector(company), [path])


def say(company, path, *claims, text=None, **terms):
    """Publishes the source unless it is as it was, and records that it says these things."""
    version = publish(company, path, text, **terms)
    assert not store.record(company.workspace.pk, "test", {version: claims}).dropped
    return version


def id_of(thing):
    return vocabulary.id_of(thing.number)


def sentences(facts):
    return {f"{fact.subject.name} {fact.predicate} {fact.object.name if fact.object else fact.value}" for fact in facts}
