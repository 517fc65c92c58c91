"""Finds the documents that links lead to, and the documents whose links may lead elsewhere now."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from uuid import UUID

from apps.connectors.models import Connector
from apps.core import sql
from apps.graph import vocabulary
from apps.graph.extraction.models import Linking
from apps.graph.extraction.patterns import links
from apps.graph.extraction.patterns.findings import Finding, Named, Page

MOST_LINKS = 500
"""Of one document."""

_AT_PATHS = """
    SELECT source.id, external_id, (SELECT title FROM sources_sourceversion WHERE id = current_id)
    FROM sources_source source
    WHERE connector_id = %s AND external_id = ANY(%s) AND removed_at IS NULL AND current_id IS NOT NULL
"""
_DECLARING = """
    SELECT source.id, external_id, (SELECT title FROM sources_sourceversion WHERE id = current_id), declared
    FROM graph_linking linking JOIN sources_source source ON source.id = source_id
    WHERE linking.connector_id = %s AND declared && %s::bigint[] AND removed_at IS NULL
"""
_MARK_STALE = """
    UPDATE graph_linking SET is_stale = true WHERE connector_id = %s AND wanted && %s::bigint[] AND NOT is_stale
"""


def document(connector: Connector, path: str, title: str) -> Named:
    return Named("document", title.strip() or path[-200:], f"{connector.pk}/{path}")


def follow(connector: Connector, pages: Mapping[UUID, Page], *, are_new: bool) -> dict[UUID, list[Finding]]:
    """A link leads to every document that has its address, or one that a reader may not read would hide another."""
    inward = {pk: found for pk, page in pages.items() if (found := _distinct(links.inward(page)))}
    declared = {pk: own for pk, page in pages.items() if (own := _digests(links.declared(page)))}
    earlier = sql.query("DELETE FROM graph_linking WHERE source_id = ANY(%b) RETURNING declared", [list(pages)])
    if are_new and Linking.objects.filter(connector=connector).exists():
        own = _digests(links.address_of(page.path) for page in pages.values())
        others = [address for listed in (*declared.values(), *(row[0] for row in earlier)) for address in listed]
        sql.query(_MARK_STALE, [connector.pk, own + others])
    wanted = {pk: {address for link in found for address in link.addresses} for pk, found in inward.items()}
    sql.copy_rows(
        [
            Linking(
                source_id=pk, connector=connector, wanted=_digests(wanted.get(pk, ())), declared=declared.get(pk, [])
            )
            for pk in inward.keys() | declared.keys()
        ]
    )
    targets = _at(connector, set[str]().union(*wanted.values())) if wanted else {}
    return {pk: list(_findings(pk, pages[pk], found, targets)) for pk, found in inward.items()}


def _findings(
    pk: UUID, page: Page, found: Sequence[links.Link], targets: Mapping[str, set[Named]]
) -> Iterator[Finding]:
    for link in found:
        for target in set[Named]().union(*(targets.get(address, ()) for address in link.addresses)):
            if target.learnt_from != pk:
                yield Finding(page.document, "links_to", target, link.start, link.end)


def _at(connector: Connector, addresses: set[str]) -> dict[str, set[Named]]:
    found: dict[str, set[Named]] = defaultdict(set)
    paths = [f"{address}{ending}".removeprefix("./") for address in addresses for ending in ("", *links.ENDINGS)]
    for pk, path, title in sql.query(_AT_PATHS, [connector.pk, paths]):
        found[links.address_of(path)].add(document(connector, path, title)._replace(learnt_from=pk))
    by_digest = {vocabulary.digest(address): address for address in addresses}
    for pk, path, title, declared in sql.query(_DECLARING, [connector.pk, list(by_digest)]):
        for digest in by_digest.keys() & declared:
            found[by_digest[digest]].add(document(connector, path, title)._replace(learnt_from=pk))
    return found


def _distinct(found: Iterable[links.Link]) -> list[links.Link]:
    first: dict[tuple[str, ...], links.Link] = {}
    for link in found:
        first.setdefault(tuple(link.addresses), link)
        if len(first) == MOST_LINKS:
            break
    return list(first.values())


def _digests(addresses: Iterable[str]) -> list[int]:
    return list(map(vocabulary.digest, addresses))
