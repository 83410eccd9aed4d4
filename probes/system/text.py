"""Text that comes from users, made safe to show or store."""

import re
from collections.abc import Sequence

# All but the tab and the line ends, and also the marks that reverse the direction of writing.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def without_controls(text: str) -> str:
    return _CONTROLS.sub("?", text)


def as_one_line(name: str) -> str:
    """A name must not start a line of its own in a message."""
    return without_controls(re.sub(r"[\t\r\n]+", " ", name))


def as_aside(description: str | None) -> str:
    """A description in brackets, to follow the words that it explains."""
    return f" ({description[0].lower()}{description[1:]})" if description else ""


def counted(count: int, one: str, many: str | None = None) -> str:
    """Such as `1 episode is` or `1,000 episodes are`. By default, `many` adds an s."""
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def as_plain_words(sentence: str) -> str:
    """In lower case and without punctuation, for telling whether two sentences are the same."""
    return " ".join(re.findall(r"\w+", sentence.casefold()))


def listed(names: Sequence[str]) -> str:
    """As in `a, b and c`."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
