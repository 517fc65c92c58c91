from datetime import timedelta

import pytest
from django.utils import timezone

from apps.connectors.models import Connector
from apps.sources.models import Source


class Shelf:
    """Short ways to act on a company's connector `docs`."""

    def __init__(self, company):
        self.company = company

    def source(self, path):
        return self.company.get(Source, external_id=path)

    def rule(self, name, pattern, who="steward", **terms):
        rule = {"name": name, "connector": "docs", "pattern": pattern, **terms}
        return self.company.rest(who, "POST", "source-rules/", rule)

    def edit(self, path, **terms):
        return (
            self.company.rest("steward", "PATCH", f"sources/{self.source(path).pk}/", terms).raise_for_status().json()
        )

    def ask(self, who, tool, **arguments):
        return self.company.call(who, tool, **arguments).raise_for_status().json()

    def record(self, path, who="steward"):
        return self.ask(who, "source_get", source_id=str(self.source(path).pk))

    def readable(self, who):
        return [source["external_id"] for source in self.ask(who, "source_list")["sources"] if source["readable"]]

    def last_synced(self, **ago):
        self.company.all(Connector).filter(name="docs").update(synced_at=timezone.now() - timedelta(**ago))


@pytest.fixture
def shelf(acme):
    return Shelf(acme)
