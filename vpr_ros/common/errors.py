"""The one exception that means "the input is at fault", and ways to word it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

EXIT_CODE = 2
MISSPELT_SIMILARITY = 0.75  # of a four-letter name with one wrong letter


class VprError(Exception):
    """A mistake that the user can mend. Commands and nodes print it as one line."""


def unknown(kind: str, name: str, known: Iterable[str]) -> VprError:
    """Refuse a name, with the nearest known one or else all of them."""
    known = sorted(known)
    close = get_close_matches(name.lower(), known, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"choose from: {', '.join(known) or 'none'}"
    return VprError(f"unknown {kind} '{name}'; {hint}")


def is_misspelt(name: str, known: Iterable[str]) -> bool:
    """Whether `name` is more likely a typing error than a name of somebody else's."""
    return bool(get_close_matches(name.lower(), list(known), n=1, cutoff=MISSPELT_SIMILARITY))


@contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Put the name of a file, a line or a topic in front of any error about it."""
    try:
        yield
    except VprError as error:
        raise VprError(f"{culprit}: {error}") from None


def one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(str(error).split())
