"""A type's settings, shown with a type that has one of each shape."""

from typing import Literal

import pytest
from pydantic import Field

from apps.connectors.kinds import KINDS, Config, Kind
from apps.connectors.models import Connector
from apps.console.configuration import exporting
from apps.core.errors import Conflict, Invalid
from apps.core.models import Secret
from apps.core.registry import Input
from apps.ledger import changes


class Named(Input):
    secret: str


class Everything(Config):
    place: str
    note: str | None = None
    strict: bool = True
    pages: int = 5
    style: Literal["old", "new"] = "new"
    words: list[str] = Field(default_factory=list)
    essay: str = Field("", json_schema_extra={"widget": "textarea"})
    env: dict[str, str | Named] = Field(default_factory=dict)

    @property
    def address(self):
        return self.place

    @property
    def secret_names(self):
        return {value.secret for value in self.env.values() if isinstance(value, Named)}


@pytest.fixture(autouse=True)
def _kind(monkeypatch, acme):
    monkeypatch.setitem(KINDS, "everything", Kind("everything", "Everything", "", Everything, __name__))
    yield
    acme.all(Connector).delete()


def entry(name="all", **config):
    return {"name": name, "type": "everything", "config": {"place": "here", **config}}


def submit(acme, **typed):
    form = {"name": "all", "sensitivity": 1, "sync_every": "15m", "_seen": f"{acme.workspace.pk}:1"}
    form |= {f"config.{name}": value for name, value in {"place": "here", **typed}.items()}
    return acme.browser("admin").post("/admin/connectors/connector/add/?type=everything", form)


def test_every_shape_of_setting_is_typed_without_json(acme):
    acme.rest("admin", "POST", "secrets/", {"name": "key", "value": "v"}).raise_for_status()
    submit(acme, pages="0", style="old", words="a, b\r\n\r\nc", essay="long", env="A=x=1\r\nB = secret:key")

    connector = acme.get(Connector, name="all")
    assert connector.config == {
        "place": "here",
        "strict": False,
        "pages": 0,
        "style": "old",
        "words": ["a, b", "c"],
        "essay": "long",
        "env": {"A": "x=1", "B": {"secret": "key"}},
    }
    assert (
        "A=x=1\nB=secret:key" in acme.browser("admin").get(f"/admin/connectors/connector/{connector.pk}/change/").text
    )


def test_a_types_settings_are_published_as_a_schema(acme):
    types = {kind["name"]: kind for kind in acme.call("steward", "connector_types").json()["types"]}
    assert types["everything"]["config"]["required"] == ["place"]


def test_a_line_that_is_no_pair_is_named(acme):
    assert "Line 2 is not KEY=value" in submit(acme, env="A=1\nB").text


def test_empty_settings_stay_out_of_the_export(acme):
    acme.apply(connectors=[entry()])
    [exported] = exporting.export(acme.workspace)["connectors"]
    assert exported["config"] == {"place": "here", "strict": True, "pages": 5, "style": "new"}


def test_a_secret_in_the_settings_is_provided_and_stays_tied_when_its_value_is_set(acme):
    env = {"KEY": {"secret": "key"}}
    acme.apply(connectors=[entry(env=env)])
    secret = acme.get(Secret, name="key")
    secret.set_value("the value")
    changes.save(acme.operator, secret)

    assert acme.get(Connector, name="all").link.secrets["key"].reveal() == "the value"
    for elsewhere in (entry("other", place="there", env=env), entry(place="there", env=env)):
        with pytest.raises(Invalid, match="tied to another address"):
            acme.apply(connectors=[elsewhere])
    with pytest.raises(Conflict, match="connectors refer to it"):
        changes.delete(acme.operator, secret)
