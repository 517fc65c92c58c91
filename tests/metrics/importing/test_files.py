import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.documents import parse_yaml
from apps.core.errors import NotFound
from apps.core.jsontext import dumps
from apps.metrics import importing
from tests.metrics.importing import test_cube, test_dbt
from tests.support.importing import reasons, write

CLEAN = """cubes:
  - name: a
    sql_table: t
    measures:
      - {name: count, type: count}
  - name: b
    sql_table: t
    measures:
      - {name: count, type: count}
"""
ANCHORED = """
base: &base {sql_table: t, name: base, measures: [{name: count, type: count}]}
cubes: [{<<: *base, name: a}, {name: b, <<: *base}]
"""


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("  - name: b", "---\n---\ncubes:\n  - name: b"),
        CLEAN.replace("  - name: b", "cubes:\n  - name: b"),
        CLEAN.replace("    sql_table: t\n", "    sql_table: t\n" * 2),
        ANCHORED,
    ],
    ids=["windows", "utf-16", "tabs", "documents", "repeated list", "repeated key", "anchors"],
)
def test_a_file_as_people_save_it_gives_the_same_model(tmp_path, content):
    clean = importing.read("cube", write(tmp_path / "clean", {"a.yml": CLEAN}))
    assert clean.metrics == ["a.count", "b.count"]
    assert importing.read("cube", write(tmp_path / "other", {"A.YAML": content, "empty.yml": ""})) == clean


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("cubes: [", "not valid YAML"),
        ("cubes:\n  - name: c\n\tsql: x", "mixes tabs and spaces"),
        ("cubes: [{name: c, sql_table: t, sql_table: u}]", "`sql_table` twice"),
        ("cubes: [{name: a, sql_table: u}]", "a.yml already defines"),
        ("cubes: [{name: caf\xe9}]".encode("cp1252"), "Save it as UTF-8"),
        ("[" * 1000, "nested deeper"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)), "more than"),
    ],
    ids=["syntax", "tabs", "two values", "two cubes", "encoding", "depth", "aliases"],
)
def test_a_bad_file_is_named_and_stops_nothing_else(tmp_path, content, reason):
    found = importing.read("cube", write(tmp_path, {"a.yml": CLEAN, "bad.yml": content}))
    assert found.metrics == ["a.count", "b.count"]
    assert [remark.file for remark in found.left_out] == ["bad.yml"]
    assert reason in next(iter(reasons(found).values()))


def test_a_path_must_exist(tmp_path):
    with pytest.raises(NotFound, match="no file or folder"):
        importing.read("dbt", tmp_path / "absent")


def places(value):
    for key, held in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(held)


ODD = [None, "", "x y", "a.b", "*", "{", "{orders}", "1; 2", "count(*)", 7, True, [], [None], [[]], {}, {"name": {}}]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(kind=st.sampled_from(["dbt", "cube"]), data=st.data())
def test_a_value_of_the_wrong_shape_stops_nothing_else(tmp_path_factory, kind, data):
    if kind == "dbt":
        metrics = [
            test_dbt.metric("derived", expr="before", metrics=[test_dbt.EARLIER, test_dbt.PAID]),
            test_dbt.metric("conversion", "c", conversion_type_params=test_dbt.CONVERSION),
        ]
        document = parse_yaml(test_dbt.SHOP) | {"metrics": parse_yaml(dumps(metrics))}
        sound = "semantic_models: [{name: sound, model: ref('t')}]"
    else:
        document = {"cubes": parse_yaml(test_cube.SHOP), "views": [parse_yaml(test_cube.VIEW)]}
        document["cubes"][1]["access_policy"] = parse_yaml(test_cube.POLICY)
        sound = "cubes: [{name: sound, sql_table: t}]"
    for holder, key in data.draw(st.lists(st.sampled_from(list(places(document))), min_size=1, max_size=3)):
        holder[key] = data.draw(st.sampled_from(ODD))
    folder = write(tmp_path_factory.mktemp("odd"), {"odd.yml": dumps(document), "sound.yml": sound})
    assert "sound" in importing.read(kind, folder).tables
