"""The few forms of English sentence that state a relation or define a name beyond doubt."""

import re
from collections.abc import Iterator

from apps.graph.extraction.patterns import names, relations
from apps.graph.extraction.patterns.findings import GUESSED, WORDED, Finding, Page

REACH = 120

_WORD = r"(?:[A-Z]|\d+[A-Z])[\w&'\u2019-]*+(?:\.\w++)*+"
_NAME = rf"{_WORD}(?:\s(?:(?:of(?:\sthe)?|for|&)\s)?{_WORD}){{0,6}}+"
_NAMED = rf"(?:[Tt]he\s)?{_NAME}(?:\s(?:team|service|system|platform|database|process)\b)?"

_OWNED = ["system", "customer", "team", "process", "contract"]
_OWNER_FIRST = (" owns ", " maintains ")
_VERBS = {
    **dict.fromkeys(_OWNER_FIRST, "owner"),
    " is owned by ": "owner",
    " is maintained by ": "owner",
    " depends on ": "depends on",
    " is used by ": "used by",
}
_SUBJECT = re.compile(rf"(?:\A|[.!?]\s++|\n\n|\n[-*]\s)({_NAMED})\Z")
_OBJECTS = re.compile(rf"({_NAMED}(?:(?:,\s|,?\sand\s){_NAMED}){{0,20}}+)(?:[.;](?!\S)|\n\n|\Z)")
_PRONOUNS = {
    "It",
    "This",
    "That",
    "He",
    "She",
    "Each",
    "Which",
    "Who",
    "What",
    "Everything",
    "Nothing",
    "No",
    "Neither",
    "Nobody",
    "Someone",
    "Everyone",
    "Whoever",
}

_ABBREVIATION = re.compile(r"\(([A-Z][A-Za-z]{0,5}[A-Z])\)")
_SPELT_OUT = re.compile(rf"{_WORD}(?:\s(?:(?:of(?:\sthe)?|for|and|&)\s)?{_WORD}){{1,8}}+\s\Z")
_TEAM = re.compile(r"eam(?<=\s[Tt]eam)\b(?![-'\u2019]|\s(?:[A-Z]|members?|leads?))")
_TEAM_NAME = re.compile(rf"\b[Tt]he\s({_WORD}(?:\s{_WORD}){{0,3}}+)(?<!['\u2019]s)\s\Z")


def findings(page: Page) -> Iterator[Finding]:
    yield from _relations(page)
    yield from _abbreviations(page)
    yield from _teams(page)


def _relations(page: Page) -> Iterator[Finding]:
    """Only a whole sentence counts, so that no `if`, `not` or `until` is lost."""
    text = page.prose
    for verb, meaning in _VERBS.items():
        for found in re.finditer(verb, text) if verb in text else ():
            first = _SUBJECT.search(text, max(found.start() - REACH, 0), found.start())
            rest = _OBJECTS.match(text, found.end())
            if not (first and rest) or first[1].split()[0] in _PRONOUNS:
                continue
            before, after = " ".join(first[1].split()), " ".join(rest[1].split())
            if verb in _OWNER_FIRST:
                subjects, value = [named for named, _ in names.listed(page.known, after, _OWNED)], before
            else:
                subjects, value = [names.thing(page.known, before.removeprefix("The "), _OWNED)], after
            said = relations.Statement(meaning, value, first.start(1), rest.end(1))
            for subject in subjects:
                for finding in relations.findings(page, subject, said, (None, None)):
                    yield finding._replace(confidence=GUESSED)


def _abbreviations(page: Page) -> Iterator[Finding]:
    """Such as `Office of General Counsel (OGC)`, where the initials agree and the name says what it is."""
    text = page.prose
    for short in _ABBREVIATION.finditer(text):
        if not (long := _SPELT_OUT.search(text, max(short.start() - REACH, 0), short.start())):
            continue
        words, initials = long[0].split(), "".join(filter(str.isupper, short[1]))
        capitalised = [place for place, word in enumerate(words) if word[0].isupper()][-len(initials) :]
        name = " ".join(words[capitalised[0] :]) if capitalised else ""
        kind = None if name.endswith("Service") else names.type_by_wording(name)  # as often an agency as a system
        if kind and "".join(words[place][0] for place in capitalised) == initials:
            named, span = names.thing(page.known, name, [kind]), (long.start(), short.end())
            yield Finding(page.document, "mentions", named, *page.line_at(*span), WORDED)
            yield Finding(named, "alias", short[1], *span, WORDED)


def _teams(page: Page) -> Iterator[Finding]:
    text = page.prose
    for word in _TEAM.finditer(text):
        if found := _TEAM_NAME.search(text, max(word.start() - REACH, 0), word.start() - 1):
            team = names.thing(page.known, f"{' '.join(found[1].split())} team", ["team"])
            yield Finding(page.document, "mentions", team, *page.line_at(found.start(), word.end()), GUESSED)
