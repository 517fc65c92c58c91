"""What merges come to, for one reader. `Correction` gives the rules."""

from collections.abc import Container, Iterable, Sequence


def survivors(merges: Iterable[Sequence[int]], existing: Container[int]) -> dict[int, int]:
    """Takes pairs of `entity` and `into`, oldest first. Gives what each entity that is merged away is shown as."""
    parents: dict[int, int] = {}

    def root(number: int) -> int:
        while number in parents:
            number = parents[number]
        return number

    for entity, into in merges:
        if entity in existing and into in existing and root(entity) != root(into):
            parents[root(entity)] = root(into)
    return {number: root(number) for number in sorted(parents)}
