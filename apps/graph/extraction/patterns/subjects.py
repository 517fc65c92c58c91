"""What a document, or a section of it, is about."""

import re

from apps.graph.extraction.patterns import names
from apps.graph.extraction.patterns.findings import LONGEST_NAME, Named, Page

TOPICS = ("system", "customer", "vendor", "team", "process", "contract", "decision", "metric", "person", "task")
_IN_FOLDERS = ("system", "team", "decision")
"""Not `customers/` or `vendors/`, where a page is as often a policy as a company."""

_TYPED = re.compile(r"(\w+):\s+(.+)")
_ABBREVIATED = re.compile(r"\s\([^()]*+\)\Z")
_DECISION = re.compile(r"(?:ADR|RFC)[- ]?\d+\s?[-:.\u2013]\s.*")
_KIND_OF_PAGE = re.compile(r"(?i)[\s:\u2013-]++(?:runbook|overview|handbook|readme|guide|documentation)\Z")
_GENERAL = re.compile(
    r"(?i)\b(?:overview|summary|about|details|facts|glance|general|basics|metadata|info(?:rmation)?|owner(?:s|ship)?"
    r"|contacts?|communication|questions|help|support|reach|touch|find us"
    r"|dependenc(?:y|ies)|customers|status|people|context)\b"
)
_NOT_A_TITLE = re.compile(r"(?i)^(?:\w+ing|how|what|why|who|when|about|our|the|an?|index|readme|all)\b(?=\s|$)")


def of_heading(page: Page, heading: str) -> Named | None:
    """If it says so itself, as `System: Billing` and `Payments team` do, or if a dictionary has it."""
    heading = names.plain(heading)
    if (typed := _TYPED.fullmatch(heading)) and (kind := names.type_named(typed[1], TOPICS)):
        return names.thing(page.known, typed[2][:LONGEST_NAME], [kind])
    if _DECISION.fullmatch(heading):
        return Named("decision", heading[:LONGEST_NAME])
    name = bare(heading)
    if known := page.known(name, TOPICS):
        return known
    kind = names.type_by_wording(name)
    is_titled = " " in name and names.is_name(name) and not (_NOT_A_TITLE.match(name) and len(name.split()) > 2)
    return names.thing(page.known, name, [kind]) if kind and is_titled else None


def of_page(page: Page) -> Named | None:
    """From its title, or else from a folder such as `systems/` that it lies directly in."""
    title, folder = page.document.name, page.path.rpartition("/")[0].rpartition("/")[2]
    kind, name = names.type_named(folder, _IN_FOLDERS), bare(title)
    if kind and folder.lower().endswith("s") and names.is_name(name) and name.lower() not in ("index", "readme"):
        return names.thing(page.known, name, [kind])
    return of_heading(page, title)


def of_section(page: Page, start: int, heading: str) -> Named | None:
    """From its heading, or from an opening such as `The Talent team is`."""
    is_team = f"{heading} team".lower() in page.text[start : start + 200].lower()
    return of_heading(page, f"{heading} team" if is_team else heading)


def evidence(page: Page, about: Named) -> tuple[int, int]:
    """The first line that names it. If only the title does, the source as a whole."""
    found = re.search(rf"{re.escape(about.name)}(?!\w)", page.text[: page.body_end])
    return page.line_at(*found.span()) if found else (0, 0)


def bare(title: str) -> str:
    return _KIND_OF_PAGE.sub("", _ABBREVIATED.sub("", title))[:LONGEST_NAME]


def is_general(page: Page, heading: str) -> bool:
    """Whether what stands under it is still about the whole document."""
    return not heading or heading == page.document.name or bool(_GENERAL.search(heading))


def section(page: Page, heading: str) -> Named:
    document, heading = page.document, names.plain(heading)[:LONGEST_NAME]
    return Named("document", f"{document.name}: {heading}", f"{document.key}#{heading}")
