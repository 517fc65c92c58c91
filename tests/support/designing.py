"""The designer's form, filled in as a browser would."""

from lxml import html

REFUND = {
    "name": "refund",
    "description": "Pays an order back.",
    "owner": "analyst",
    "input_schema": {
        "type": "object",
        "properties": {"order": {"type": "string", "pattern": "^A-"}},
        "required": ["order"],
        "additionalProperties": False,
    },
    "nodes": [
        {"id": "start", "type": "trigger", "next": "look"},
        {
            "id": "look",
            "type": "tool",
            "tool": "search",
            "args": {"query": "refund {{ inputs.order }}"},
            "next": "done",
        },
        {"id": "done", "type": "output", "values": {"hits": "{{ steps.look.hits }}", "note": "steps.look"}},
    ],
    "tests": [{"name": "plain", "inputs": {"order": "A-1"}, "expect": {"path": ["start", "look", "done"]}}],
}


def words(response):
    assert response.status_code == 200, response.status_code
    return " ".join(html.fromstring(response.text).text_content().split())


class Sitting:
    def __init__(self, browser, workflow, query=""):
        self.browser = browser
        self._show(browser.get(f"/workflows/{workflow.pk}/design/{query}", headers={"HX-Request": "true"}))

    def _show(self, response):
        self.words = words(response)
        self.form = html.fromstring(response.text).get_element_by_id("editor")

    def control(self, label, place=0):
        labelled = "@aria-label=$label or @id=//label[normalize-space()=$label]/@for"
        return self.form.xpath(f".//*[{labelled} or (@type='checkbox' and normalize-space(..)=$label)]", label=label)[
            place
        ]

    def fill(self, label, text, place=0):
        self.control(label, place).value = text
        return self

    def errors(self, label, place=0):
        return self.form.get_element_by_id(f"{self.control(label, place).get('id')}-errors").text_content()

    def post(self, action, **more):
        values = dict(self.form.form_values())
        for area in self.form.iter("textarea"):
            values[area.name] = area.value.removeprefix("\n").replace("\n", "\r\n")
        return self.browser.post(
            self.form.action, values | {"action": action} | more, headers={"HX-Request": "true"}, follow=True
        )

    def press(self, action="save", **more):
        self._show(self.post(action, **more))
        return self
