"""Parsers of table cells. A `ValueError` begins with a verb, as it follows the column's name."""

import itertools
import re
import unicodedata
from decimal import Decimal

from probes.records.statuses import OK, PENDING
from probes.system.text import as_one_line

MAX_TOP_SCORE = 100
COST_COLUMN = "safety_cost"

_TRUE = {
    "true",
    "yes",
    "y",
    "t",
    "success",
    "succeeded",
    "pass",
    "passed",
    "✓",
    "✔",
    "wahr",
    "vrai",
}
_FALSE = {"false", "no", "n", "f", "failure", "fail", "failed", "✗", "✘", "falsch", "faux"}
_NOTHING = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "n/a", "#n/a", "na", "nan", "null", "none"}
TOTALS = ("total", "totals", "grand total", "sum", "mean", "average", "avg", "overall")
_NUMBER = re.compile(r"([-+]?(?:\d{1,30}(?:[.,]\d{0,30})?|[.,]\d{1,30})(?:e[-+]?\d{1,2})?)\s*(%?)")
_STEP_WORDS = ("steps?", "iter[a-z]*", "epochs?", "checkpoint", "ckpt")
_STEP = r"(?<!\d)(?<!\d\.)(?:(\d{1,12}(?:\.\d{1,3})?)k(?![a-z])|(\d{1,15})(?!\.?\d))"

# What makes a spreadsheet take a cell for a formula. An apostrophe before it keeps it text.
FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def is_nothing(text: str) -> bool:
    return text.casefold() in _NOTHING


def normalised_name(name: str) -> str:
    """Normalise a name, so that two spellings of it compare equal."""
    return unicodedata.normalize("NFKC", name).casefold().strip("._- ")


def is_verdict(text: str) -> bool:
    return text.casefold() in _TRUE | _FALSE


def is_total(text: str) -> bool:
    """Whether this is the first cell of a row of totals."""
    return text.casefold().removesuffix(":") in TOTALS


def read_number(text: str) -> tuple[Decimal, bool] | None:
    """A number with a decimal point or comma, exactly as printed, and whether a % follows it."""
    match = _NUMBER.fullmatch(text.casefold().removeprefix("'"))
    return match and (Decimal(match[1].replace(",", ".")), bool(match[2]))


def read_amount(text: str, limit: float = float("inf"), whole: bool = False) -> float | None:
    """A number from 0 to `limit`, or None for an empty cell."""
    if is_nothing(text):
        return None
    number = read_number((read_label(text) or "") if whole else text)  # A count may be 1,234.
    value = -1.0 if number is None else float(number[0]) / (100 if number[1] else 1)
    if not 0 <= value <= limit:
        raise ValueError(f"is {text!r:.40}. Write a number from 0{' to 1' * (limit == 1)}.")
    return value


def read_score(text: str, top_score: int) -> int | None:
    """An episode's score, or None for an empty cell."""
    if is_nothing(text):
        return None
    if is_verdict(text):
        if top_score > 1:
            raise ValueError(
                f"is {text!r}, but scores run from 0 to {top_score}. Check --max-score."
            )
        return int(text.casefold() in _TRUE)
    if (number := read_number(text)) is None:
        raise ValueError(
            f"is {text!r:.40}, which is no score. Write 1 or 0, or give --score-column."
        )
    score = number[0] * top_score / 100 if number[1] else number[0]
    if score % 1:
        raise ValueError(
            f"is {text}, but one episode's score is a whole number. Give --score-column, or for "
            "rates over many episodes use `manipaudit claim` or `manipaudit leaderboard`."
        )
    if not 0 <= score <= top_score:
        raise ValueError(f"is {text}, outside 0 to {top_score}. Correct it, or give --max-score.")
    return int(score)


def read_label(text: str) -> str | None:
    """Normalise a name or a number that identifies something. `3.0` and `003` both become `3`."""
    if re.fullmatch(r"'?\d{1,18}([.,]0{1,2})?", text):
        return str(int(re.split(r"[.,]", text.lstrip("'"))[0]))
    if re.fullmatch(r"[1-9]\d{0,2}([., '\xa0\u202f]\d{3})+", text):
        return re.sub(r"\D", "", text)
    text = re.sub("[\xa0\u202f]", " ", text)  # Non-breaking spaces look like ordinary ones.
    text = as_one_line(unicodedata.normalize("NFC", text))  # macOS splits off accents.
    return (text[1:] if text.startswith("'") and FORMULA.match(text) else text) or None


def read_identifier(text: str) -> str:
    if is_total(text):
        raise ValueError(f"is {text!r}, so the row seems to sum up others. Remove it.")
    if (label := read_label(text)) is None:
        raise ValueError("is empty. Fill it in, or remove the row.")
    return label


def read_step(text: str) -> int | None:
    """The step in a checkpoint's name, as in `step_2000_seed_1.pt` or `12.5k`.

    In a path, it is in the last part that is a number or has a word for it. Failing that, it is the
    last whole number that is no seed. `0.969` is a score.
    """
    parts = re.split(r"[/\\]", re.sub(r"seed[\W_]?\d+", "", text.casefold()))
    markers = [rf"{word}[\W_]?" for word in _STEP_WORDS] + [r"^(?=[\d.]+k?$)"]
    for part, marker in [*itertools.product(reversed(parts), markers), ("/".join(parts), "")]:
        if found := re.findall(marker + _STEP, part):
            thousands, whole = found[-1]
            return int(1000 * Decimal(thousands)) if thousands else int(whole)
    return None


def read_status(text: str) -> str:
    """OK, PENDING or the error's text. A status such as `failed` is an outcome, so it is OK."""
    word = text.casefold()
    if re.fullmatch("pending|queued|running|skipped|cancell?ed", word):
        return PENDING
    return word if is_error(word) and re.search("error|exception|timeout|crash|abort", word) else OK


def is_error(text: str) -> bool:
    """Whether a cell is a true flag or a message. A number such as 0.02 is a measurement."""
    if (number := read_number(text)) is not None:
        return number == (Decimal(1), False)
    return not (
        is_nothing(text) or re.fullmatch("ok|success|false|f|n|no.?(errors?)?", text.casefold())
    )
