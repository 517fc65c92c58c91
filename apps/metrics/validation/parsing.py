"""Between text and tree, within limits of size and nesting."""

from collections import Counter

from sqlglot import Dialect, ErrorLevel, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from apps.core.errors import Invalid, TooLarge

LONGEST = 200_000
MOST_TOKENS = 20_000
DEEPEST = 40
NODES_PER_TOKEN = 8
TOO_DEEP = f"The statement is nested deeper than the limit of {DEEPEST} levels."

_OPENERS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE}
_CLOSERS = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END}
_STARTS = {TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN, TokenType.FROM}


def parse(sql: str, dialect: str, *, is_run_as_written: bool = False) -> exp.Expr:
    if len(sql) > LONGEST:
        raise TooLarge(f"The statement is longer than the limit of {LONGEST:,} characters.")
    if "\x00" in sql or sql.encode(errors="ignore").decode() != sql:
        raise Invalid("The statement has a NUL or another character that is not text.")
    language = Dialect.get_or_raise(dialect)
    try:
        tokens = language.tokenize(sql)
        if is_run_as_written and any(token.comments for token in tokens):
            raise Invalid("A statement that is run as it is written may have no comments.")
        while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
            tokens.pop()
        _check_tokens(tokens)
        # On some nestings the parser tries each level twice. What it discards counts too, which bounds its time.
        tree = language.parser(max_nodes=1000 + NODES_PER_TOKEN * len(tokens)).parse(tokens, sql)[0]
    except ParseError as error:
        if "Maximum number of AST nodes" in str(error):
            raise TooLarge("The statement's nesting is too intricate to check. Split it up with WITH.") from None
        at = error.errors[0] if error.errors else {}
        place = f" at line {at['line']}, near {at['highlight'][:60]!r}" if at.get("line") else ""
        raise Invalid(f"The SQL cannot be read{place}.") from None
    except RecursionError:
        raise TooLarge(TOO_DEEP) from None
    except (SqlglotError, ValueError, TypeError, AttributeError, LookupError):  # sqlglot trips on some wrong arguments
        raise Invalid("The SQL cannot be read. Check its quotation marks and its functions' arguments.") from None
    assert tree is not None
    return tree


def print_again(tree: exp.Expr, dialect: str) -> str:
    """Without comments, which MySQL can execute. The text must name the same tables as the tree."""
    try:
        sql = tree.sql(dialect, comments=False, unsupported_level=ErrorLevel.RAISE)
    except RecursionError:
        raise TooLarge(TOO_DEEP) from None
    except (SqlglotError, ValueError, TypeError, AttributeError, LookupError):
        raise Invalid("The statement has something that this warehouse's SQL cannot express.") from None
    if _tables(parse(sql, dialect, is_run_as_written=True)) != _tables(tree):
        raise Invalid("The statement does not mean the same when it is printed again, so it cannot be checked.")
    return sql


def _tables(tree: exp.Expr) -> Counter[tuple[str, str]]:
    return Counter((table.db, table.name) for table in tree.find_all(exp.Table))


def _check_tokens(tokens: list[Token]) -> None:
    if len(tokens) > MOST_TOKENS:
        raise TooLarge(f"The statement has more words and signs than the limit of {MOST_TOKENS:,}.")
    kinds = [token.token_type for token in tokens]
    if not kinds or kinds[0] not in _STARTS or TokenType.SEMICOLON in kinds:
        raise Invalid("Only one SELECT is allowed, and it may change nothing.")
    depth = 0
    for kind in kinds:
        depth = max(0, depth + (kind in _OPENERS) - (kind in _CLOSERS))
        if depth > DEEPEST:
            raise TooLarge(TOO_DEEP)
