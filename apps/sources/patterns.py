"""Path patterns, as in a `.gitignore` file. Where a spelling is in doubt they match, so no restriction is missed."""

import re
import unicodedata
from functools import lru_cache

from django.core.exceptions import ValidationError
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

MOST_STARS = 4
"""In one part of a path. The time that a match can take grows with their number."""


def fold(text: str) -> str:
    """Case and the way an accent is composed do not count."""
    return unicodedata.normalize("NFC", text).casefold()


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> re.Pattern[str]:
    """To `search` folded paths with. Square brackets match both as a set of characters and as themselves."""
    glob = re.sub(r"^\./", "/", fold(pattern).strip().replace("\\", "/"))
    spellings = [glob.replace("#", r"\#"), re.sub(r"[#\[\]]", r"\\\g<0>", glob)]
    expressions = {GitIgnoreSpecPattern.pattern_to_regex(spelling)[0] for spelling in spellings}
    unnamed = sorted(str(expression).replace("?P<ps_d>", "?:") for expression in expressions if expression)
    return re.compile("|".join(unnamed), re.DOTALL)


def validate(pattern: str) -> None:
    if pattern.strip().startswith("!"):
        raise ValidationError("A pattern cannot begin with !. For an exception, add a rule of higher priority.")
    if re.search(r"\{[^{}]*,[^{}]*\}|[,;]\s*\*", pattern):
        raise ValidationError("A rule has one pattern. Add a rule for each, or write ? in place of a comma.")
    if max(pattern.count("**"), *(part.count("*") for part in pattern.split("/"))) > MOST_STARS:
        raise ValidationError(f"Use at most {MOST_STARS} stars in one name, and {MOST_STARS} double stars in all.")
    try:
        if not compiled(pattern).pattern:
            raise ValidationError("This names no path. For every source, write **.")
    except (ValueError, re.error) as error:
        raise ValidationError(f"This is not a path pattern: {error}.") from None
