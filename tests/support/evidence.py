"""Short ways to read, name and quarantine a company's documents."""

import json
import os
from pathlib import Path

import pytest

from apps.sources import artifacts
from apps.sources.models import Source


def source_of(company, name):
    return company.get(Source, external_id=name)


def version_of(company, name):
    return str(source_of(company, name).current_id)


def read(company, who, name, headers=None):
    asked = {"version_id": version_of(company, name)}
    return company.rest(who, "POST", "tools/source_read", asked, headers).raise_for_status()


def ask_naming(company, *versions, who="bot", order="A-1", **headers):
    return company.rest(
        who, "POST", "tools/shop_refund", {"order": order}, {"Cortex-Evidence": ", ".join(versions), **headers}
    )


def quarantine(company, name, who="steward", reason="Poisoned"):
    return company.call(who, "source_quarantine", source_id=str(source_of(company, name).pk), reason=reason)


def release(company, name, who="steward"):
    return company.call(who, "source_release", source_id=str(source_of(company, name).pk))


def derive(company, name, *parents, **options):
    drawn = [source_of(company, parent).current_id for parent in parents]
    return artifacts.keep(company.actor("analyst"), name, name, f"The {name}.", "report", drawn_from=drawn, **options)


def schemas(pattern):
    if not (data := os.environ.get("CORTEX_TEST_DATA")):
        pytest.skip("CORTEX_TEST_DATA is not set, so the published schemas are not at hand")
    return [json.loads(path.read_text()) for path in Path(data, "schemas").glob(pattern)]
