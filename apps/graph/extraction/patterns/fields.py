"""Front matter, the headers of a message, and labelled lines such as `Owner: Payments team`."""

import re
from collections import defaultdict
from collections.abc import Iterator

from apps.adapters.formats.properties import meaning_of
from apps.graph.extraction.patterns import names, relations, subjects
from apps.graph.extraction.patterns.findings import GUESSED, LONGEST_NAME, STATED, Finding, Named, Page
from apps.graph.extraction.patterns.relations import Statement

_FIELD = re.compile(
    r"\n(?P<indent>[ \t]{0,12}+)(?:[-*+>][ \t]++)?+[*_]{0,2}+(?P<label>[A-Za-z][A-Za-z _()-]{1,24}+)"
    r"[*]{0,2}+:[*_]{0,2}+"
    r"(?:[ \t]++(?P<value>\S.{0,1999}+)|[ \t]*+\n?(?P<items>(?:\n(?P=indent)[ \t]*+[-*+][ \t].{1,200}+){1,50}+))"
)
_BULLET = re.compile(r"\n[ \t]*+[-*+][ \t]")
_PARENT = re.compile(r"\n[-*+][ \t](.{1,300}+)(?:\n[ \t].*+)*+\n?\Z")
_WHOLE_PAGE = (0, "")


def findings(page: Page) -> Iterator[Finding]:
    groups = _statements(page)
    about = _subject(page, groups.get(_WHOLE_PAGE, []), page.document.name, subjects.of_page(page))
    if about and about.type != "document":
        said = next((one for one in groups.get(_WHOLE_PAGE, []) if one.meaning == about.type), None)
        span = (said.start, said.end) if said else subjects.evidence(page, about)
        yield Finding(page.document, "describes", about, *span, STATED if said else GUESSED)
    for (start, heading), statements in groups.items():
        subject = about or page.document
        if heading:
            titled = subjects.of_section(page, start, heading)
            subject = _subject(page, statements, heading, titled) or subjects.section(page, heading)
        held, found = relations.window(statements), list[Finding]()
        for said in statements:
            is_of_document = said.meaning in ("author", "date") and not heading and subject.type != "decision"
            found += relations.findings(page, page.document if is_of_document else subject, said, held)
        if heading and found:
            yield Finding(page.document, "describes", subject, *page.line_at(start, start + 1))
        yield from found


def addresses(page: Page) -> list[Statement]:
    """Where the page says that it is published, or that it has moved to."""
    found = _statements(page, page.body_end) if page.body_end < len(page.text) else {}
    return [one for one in found.get(_WHOLE_PAGE, []) if one.meaning in ("address", "moved to")]


def _statements(page: Page, offset: int = 0) -> dict[tuple[int, str], list[Statement]]:
    """By the section or list item that they are about: where it begins, and its words."""
    groups: dict[tuple[int, str], list[Statement]] = defaultdict(list)
    text = f"\n{page.prose}"  # so a match begins at the offset that its line has in the page
    last_label = ""
    for field in _FIELD.finditer(text, offset) if ":" in page.prose else ():
        start, end, label = field.start(), field.end() - 1, field["label"]
        is_sender = page.is_mail and start == 0 and label == "From"
        if not (meaning := "author" if is_sender else meaning_of(label)):
            continue
        value = (field["value"] or _BULLET.sub("; ", field["items"])).strip("; \t")
        is_front_matter = start >= page.body_end
        if meaning == "contact":
            value = _contacts(value, label.lower(), is_front_matter)
        begins, heading = _WHOLE_PAGE if is_front_matter else page.section_at(start)
        if field["indent"] and (parent := _PARENT.search(text, max(start - 600, begins), start + 1)):
            begins, heading = parent.start(), parent[1]
        is_general = subjects.is_general(page, heading)
        group = groups[_WHOLE_PAGE if is_general else (begins, heading)]
        if meaning == "owner" and label != last_label and _ends_with_owner(group, start):
            # A business owner and a technical owner are one statement, or they would contradict each other.
            above = group.pop()
            value, start = f"{above.value}; {value}", above.start
        group.append(Statement(meaning, value, start, end))
        last_label = label
    return groups


def _ends_with_owner(group: list[Statement], next_start: int) -> bool:
    """On the line or in the paragraph just above, and short enough to be quoted with the next."""
    return any(
        one.meaning == "owner" and one.end + 2 >= next_start > one.start > next_start - 300 for one in group[-1:]
    )


def _contacts(value: str, label: str, is_front_matter: bool) -> str:
    """A bare word beside addresses, or after `Slack:`, is a channel."""
    parts = [part.strip() for part in value.split(";")]
    parts = [
        f"#{part}" if re.fullmatch(r"[a-z0-9][a-z0-9_-]*", part) and names.is_handle(part) else part for part in parts
    ]
    if label in ("email", "e-mail", "slack") or (label == "questions" and not is_front_matter):
        parts = [part for part in parts if part.startswith("#") or names.EMAIL.match(part.lstrip("[<"))]
    return "; ".join(parts)


def _subject(page: Page, statements: list[Statement], title: str, titled: Named | None) -> Named | None:
    if not statements:
        return titled
    said = {one.meaning: names.plain(one.value)[:LONGEST_NAME] for one in reversed(statements)}
    if kind := names.type_named(said.get("type", "")):
        name = said.get(kind) or said.get("name") or subjects.bare(names.plain(title))
        return None if kind == "document" else names.thing(page.known, name, [kind])
    if titled and titled.type in ("decision", "contract"):
        return titled
    ticket = names.TICKET.match(said.get("ticket") or (title if "assignee" in said else ""))
    if ticket and ("assignee" in said or "status" in said):
        return Named("ticket", ticket[0])
    for kind in ("contract", "system", "process", "customer", "vendor"):
        if kind in said and (titled is None or titled.type == kind):
            for named, _ in names.listed(page.known, said[kind], [kind]):
                return named
    if titled is None and not relations.OF_SYSTEMS.isdisjoint(said) and names.is_name(name := subjects.bare(title)):
        return names.thing(page.known, name, ["system"])
    return titled
