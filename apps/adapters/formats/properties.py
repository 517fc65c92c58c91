"""A file's front matter, or its links' targets. They follow the text, where they can be cited, masked and versioned."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from apps.adapters.formats.draft import LONGEST_LABEL, Draft, one_line

FRONT_MATTER, LINKS = PLACES = ("(front matter)", "(links)")

_SPELLINGS = {
    "owner": "owner, owners, owned by, maintainer, maintainers, maintained by, responsible, owning team, owner team, "
    "system owner, service owner, business owner, product owner, technical owner, process owner, account owner",
    "author": "author, authors, written by, prepared by",
    "assignee": "assignee, assignees, assigned to",
    "approver": "approver, approvers, approved by, decided by, deciders",
    "contact": "contact, contacts, point of contact, contact information, questions, email, e mail, slack",
    "manager": "manager, reports to",
    "members": "members, team members",
    "depends on": "depends on, dependencies, dependency, runs on",
    "used by": "used by, dependents",
    "customers": "customers, clients",
    "supplier": "supplier, suppliers, supplied by, vendors",
    "status": "status",
    "date": "date, date approved, approved on, decided on, published, updated, last updated, last reviewed",
    "due": "due, due date, deadline",
    "valid from": "valid from, effective, effective date, effective from, since",
    "valid until": "valid until, valid to, expires, effective until, until",
    "aliases": "alias, aliases, also known as, aka, other names, synonyms",
    "address": "permalink, redirect from",
    "moved to": "redirect to",
    "type": "type, kind, entity type",
    "name": "name, canonical name, title, summary, resource",
    "system": "system, service, application, app, tool, product, system name, service name",
    "customer": "customer, client, customer name",
    "vendor": "vendor, vendor name",
    "team": "team, team name, department",
    "person": "person, employee, full name",
    "process": "process",
    "ticket": "ticket, issue, ticket id, issue key",
    "decision": "decision",
    "contract": "contract",
    "task": "task, action item",
    "metric": "metric",
}
_MEANINGS = {spelling: meaning for meaning, listed in _SPELLINGS.items() for spelling in listed.split(", ")}
_NOT_TO_A_PAGE = re.compile(r"(?i)#|(?!https?:)[a-z][\w+.-]*+:|\Z|.{2000}")
_BRACKETS = str.maketrans("[]", "()")
_NOT_A_LETTER = re.compile(r"\(s\)|[\W_]+|(?<=[a-z])(?=[A-Z])")


def meaning_of(label: str) -> str | None:
    """Of a key, a field's label or a column's heading, however it is spelt: `depends_on`, `**Owner(s)**`."""
    return _MEANINGS.get(one_line(_NOT_A_LETTER.sub(" ", label)).lower())


def append(draft: Draft, stated: Mapping[str, Sequence[str]]) -> None:
    """The rest is settings for a site's generator. The title has its own place."""
    kept = {key: "; ".join(filter(None, map(one_line, values))) for key, values in stated.items()}
    lines = [
        f"{one_line(key)}: {value}" for key, value in kept.items() if value and meaning_of(key) not in (None, "name")
    ]
    draft.section(FRONT_MATTER, "\n".join(lines))


def append_links(draft: Draft, heading: str) -> None:
    """As Markdown, each target once."""
    lines: dict[str, str] = {}
    for words, written in draft.links:
        target = re.sub(r"[\s()<>]", lambda found: quote(found[0]), written.strip())
        if (words := one_line(words)[:LONGEST_LABEL].translate(_BRACKETS)) and not _NOT_TO_A_PAGE.match(target):
            lines.setdefault(target, f"[{words}]({target})")
    if lines and draft.parts:
        draft.section(LINKS, heading + "\n".join(lines.values()))
