"""Reads the names in a field's value or a table's cell, and tells what they name."""

import re
from collections.abc import Collection, Iterator, Sequence

from apps.graph.extraction.patterns.findings import LONGEST_NAME, Lookup, Named
from apps.graph.vocabulary import EntityType

TYPES = EntityType.values
PARTIES = ("person", "team")
MOST_IN_A_VALUE = 50

EMAIL = re.compile(r"(?<![\w.+-])\w[\w.+-]{0,63}+@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}+(?![\w-])")
TICKET = re.compile(r"[A-Z][A-Z0-9]{1,9}-\d{1,7}")
LINK = re.compile(
    r"\[((?:[^\[\]]|\[[^\[\]]{0,300}+\]){0,300}+)\]\(\s*+<?((?:[^()\s<>]|\([^()\s]{0,200}+\)){0,2000}+)>?[^()]{0,200}+\)"
)

_HEADS = {
    "team": "team office division branch council committee group guild department unit board chapter desk "
    "administration agency portfolio operations ops support engineering finance security legal sales marketing hr it",
    "system": "system service platform api app application database server gateway portal pipeline engine warehouse",
    "process": "process procedure program programme workflow",
    "contract": "contract agreement",
}
_TYPE_BY_HEAD = {word: kind for kind, words in _HEADS.items() for word in words.split()}
_TYPE_BY_WORD = {
    word + plural: kind
    for word, kind in {
        **{kind: kind for kind in TYPES},
        **dict.fromkeys(["people", "user", "employee"], "person"),
        **dict.fromkeys(["service", "application", "app", "tool", "product"], "system"),
        **dict.fromkeys(["group", "department"], "team"),
        "client": "customer",
        "supplier": "vendor",
        "adr": "decision",
        "issue": "ticket",
    }.items()
    for plural in ("", "s", "es")
}
_ROLES = re.compile(
    r"\b(?:lead|director|manager|officer|chief|head|supervisor|employee|staff|admins?|owners?|poc|advisor|on.call)\b",
    re.I,
)
_NOBODY = re.compile(
    r"n/?a|none|nobody|no one|tb[acd]|todo|unknown|unassigned|various|all|everyone|yes|no|you|currently|formerly|\W*",
    re.I,
)
_SHARED_MAILBOX = re.compile(
    r"\d|^.?\.|(?:^|\.)(?:help|support|office|team|security|finance|agreements|requests|admin|info|sales|service|desk"
    r"|billing|accounts?|orders|press|privacy|legal|reply|contact|ops|hr|it)(?:\.|$)"
)
_PERSONAL_MAILBOX = re.compile(r"[a-z]+(?:\.[a-z])?\.[a-z]+")
_INITIALS = re.compile(r"(?!U\.[SKN]\.|E\.U\.)(?:\w\.-?){1,3}|[^\W\d]")
_JOINERS = {"of", "and", "for", "the", "&", "de", "del", "van", "von", "der", "da", "la", "bin", "al"}
_MARKUP = re.compile(r"<br\s*+/?>.*|</?[a-z]{1,10}+(?:\s[^<>]{0,200}+)?>|[*`]++|(?<!\w)_++|_++(?!\w)", re.DOTALL)
_MARKED_UP = re.compile(r"[\[<*`_]")
_REMARK = re.compile(r"\([^()]*+\)|<[^<>]*+>")
_AFTER_DASH = re.compile(r"\s[-\u2013\u2014]\s[^;]*+")
BETWEEN = re.compile(r"[;,](?![^(]{0,100}\))(?!\s*+(?:Inc|Ltd|LLC|GmbH|Jr|Sr)\b)")
_AND = re.compile(r"(?:^|\s)and\s|\s/\s")
_SLUG = re.compile(r"[@#]?[a-z0-9]++(?:[-_./][a-z0-9]++)*+")


def plain(text: str) -> str:
    """Without its markup."""
    return " ".join((_MARKUP.sub("", LINK.sub(r"\1", text)) if _MARKED_UP.search(text) else text).split())


def is_name(words: str) -> bool:
    """Not a sentence or a placeholder: its words are capitalised, but for a last one such as `team`."""
    parts = words.split()
    if not 0 < len(parts) <= 8 or len(words) > LONGEST_NAME or _NOBODY.fullmatch(words):
        return False
    if len(parts) > 1 and parts[-1] in _TYPE_BY_HEAD:
        parts.pop()
    return not parts[0].islower() and all(not part.islower() or part in _JOINERS or "." in part[:-1] for part in parts)


def type_by_wording(name: str) -> str | None:
    """Such as `Billing service` or `Office of Solutions`."""
    return _TYPE_BY_HEAD.get(name.lower().partition(" of ")[0].rpartition(" ")[2])


def thing(known: Lookup, name: str, types: Sequence[str]) -> Named:
    """Of the first type, unless a dictionary or the name itself says that it is of another."""
    bare = re.sub(r"(?i)^the (?=\S)", "", name) if type_by_wording(name) or name.startswith("the ") else name
    worded = type_by_wording(bare)
    short = bare.rpartition(" ")[0] if worded == "team" and bare.lower().endswith(" team") else ""
    if entry := known(name, types) or known(bare, types) or (short and known(short, ["team"])):
        return entry
    kind = worded if worded and worded in types else types[0]
    if kind == "person" and "team" in types and not _could_be_a_person(bare):
        kind = "team"
    return Named(kind, short if short and kind == "team" else bare)


def mailbox(known: Lookup, address: str) -> Named:
    """A person if it reads like first.last, and otherwise a team's shared box."""
    address = address.lower()
    own = address.partition("@")[0]
    is_personal = _PERSONAL_MAILBOX.fullmatch(own) and not _SHARED_MAILBOX.search(own)
    return known(address, TYPES) or Named("person" if is_personal else "team", address)


def listed(known: Lookup, value: str, types: Sequence[str]) -> Iterator[tuple[Named, str]]:
    """Each that the value names, with its e-mail address if that stands beside its name."""
    value = LINK.sub(lambda link: f"{link[1]} <{link[2][7:]}>" if link[2].startswith("mailto:") else link[1], value)
    value = re.sub(r"<br\s*+/?>", ";", value).replace("*", "").replace("`", "").strip(" .")
    value = value if known(value, types) else _AFTER_DASH.sub("", value)
    for piece in [value] if known(value, types) else BETWEEN.split(value, MOST_IN_A_VALUE)[:MOST_IN_A_VALUE]:
        is_one = known(piece.strip(), types) or " of " in piece or type_by_wording(piece.strip())
        for part in [piece] if is_one and " and the " not in piece else _AND.split(piece):
            address = found[0].lower() if (found := EMAIL.search(part)) else ""
            name = plain(_REMARK.sub("", EMAIL.sub("", part))).strip(" .:\"'").removeprefix("and ")
            if known(name, types) or is_name(name.removeprefix("the ")) or is_handle(name):
                yield thing(known, name, types), address
            elif address:
                yield mailbox(known, address), ""


def type_named(word: str, among: Collection[str] = TYPES) -> str | None:
    """From a type as people write it: `Customers`, `service`, `people`."""
    kind = _TYPE_BY_WORD.get(word.strip().lower())
    return kind if kind in among else None


def _could_be_a_person(name: str) -> bool:
    """Or a post that one person holds. One word alone is more often a team's name."""
    first, *more = name.split()
    if first.startswith("#"):
        return False
    is_given_name = not first.isupper() or _INITIALS.fullmatch(first)
    return bool(_ROLES.search(name) or (first.startswith("@") and "/" not in first) or (more and is_given_name))


def is_handle(name: str) -> bool:
    return (
        bool(_SLUG.fullmatch(name)) and not _NOBODY.fullmatch(name) and len(name) <= LONGEST_NAME and not name.isdigit()
    )


def aliases(value: str) -> list[str]:
    """A value with semicolons may have commas within its names."""
    parts = re.split("[;|]" if ";" in value or "|" in value else BETWEEN, value)[:MOST_IN_A_VALUE]
    return [name for part in parts if 0 < len(name := plain(part)) <= LONGEST_NAME and not name.startswith("/")]
