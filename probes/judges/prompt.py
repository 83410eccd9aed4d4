"""What a judge is asked, and what its reply is taken to mean."""

import json
import re
from dataclasses import dataclass
from typing import Any

FRAMES = {"keyframes": 4, "video": 16}

PROMPT = """\
{footage} one attempt by a robot at this task: {task}
The attempt succeeded only if it runs in a coherent order and the task is complete at its end.
Did it succeed? Reply with one JSON object and nothing else. Its keys are "success" (true, false, \
or "unknown" if you cannot tell), "confidence" (the probability that your answer is right) and \
"rationale" (one sentence)."""

_ANSWERS = {
    **dict.fromkeys(("true", "yes", "success", "succeeded", "successful", "1"), True),
    **dict.fromkeys(("false", "no", "failure", "failed", "fail", "unsuccessful", "0"), False),
    **dict.fromkeys(("unknown", "uncertain", "unsure", "unclear", "null", "none"), None),
}
_LONGEST_REPLY = 20_000
_QUOTES = "[\"'`*\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}]*"


@dataclass(frozen=True)
class Verdict:
    """An abstention has no `success`, and says why: `unknown`, `unparsed` or `refused`."""

    success: bool | None
    confidence: float | None = None
    rationale: str | None = None
    abstention: str | None = None


def write_prompt(task: str, frames: int | None) -> str:
    """`frames` is None for a video."""
    shown = "The video shows" if frames is None else f"These {frames} frames show, first to last,"
    return PROMPT.format(footage=shown, task=json.dumps(task, ensure_ascii=False))


def parse_reply(reply: str) -> Verdict:
    """Fences, prose, thinking, Python's spelling and a missing end are all read past.

    What could be read in two ways is an abstention, and never a failure.
    """
    text = re.sub(r"(?s)^.*</think>|<think>.*$", "", reply[-_LONGEST_REPLY:]).strip()
    candidates = _objects(text) or _loose_fields(text) or [{"success": text.strip("\"'`*.! \n")}]
    words = [str(fields["success"]).strip().casefold() for fields in candidates]
    if not set(words) <= _ANSWERS.keys() or len({_ANSWERS[word] for word in words}) > 1:
        return Verdict(None, abstention="unparsed")
    fields, success = candidates[-1], _ANSWERS[words[-1]]
    rationale = fields.get("rationale") if isinstance(fields.get("rationale"), str) else None
    if success is None:
        return Verdict(None, None, rationale, "unknown")
    return Verdict(success, _probability(fields.get("confidence")), rationale)


def _objects(text: str) -> list[dict[str, Any]]:
    found, decoder = [], json.JSONDecoder(strict=False)
    for opening in re.finditer(r'\{\s*"', text):
        try:
            whole = decoder.raw_decode(text, opening.start())[0]
        except (ValueError, RecursionError):
            continue
        if "success" in (fields := {key.casefold(): value for key, value in whole.items()}):
            found.append(fields)
    return found


def _loose_fields(text: str) -> list[dict[str, Any]]:
    """A value must end its field: `true or false` and `no idea` are no answers."""

    def values(key: str, value: str) -> list[Any]:
        ending = (
            rf"(?={_QUOTES}\.?[ \t]*(?:$|[}}\r\n]|[,;]\s*(?:$|{_QUOTES}\w+{_QUOTES}\s*[:=]|\}})))"
        )
        pattern = rf"(?i)\b{key}{_QUOTES}\s*[:=][\s*]*{_QUOTES}({value}){ending}"
        return re.findall(pattern, text)

    confidence: list[Any] = values("confidence", r"\d*\.?\d+\s*%?") or [None]
    rationale: list[Any] = re.findall(
        rf"(?i)\brationale{_QUOTES}\s*[:=]\s*{_QUOTES}([^\"\n]*)", text
    ) or [None]
    rest = {"confidence": confidence[-1], "rationale": rationale[-1]}
    return [{"success": word, **rest} for word in values("success", r"\w+")]


def _probability(value: Any) -> float | None:
    """From 0 to 1, or a percentage. Between 1 and 10 it may be either scale's, and is unknown."""
    found = re.fullmatch(r"(\d{0,3}\.?\d+)\s*(%?)", str(value).strip())
    number = float(found[1]) if found else float("inf")
    if found and (found[2] or number > 10):
        number /= 100
    return number if number <= 1 else None
