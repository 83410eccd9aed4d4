"""The prompt that a judge gets, and the parser of its reply."""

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


# All the values of each key, because a reply may repeat a key.
_Fields = dict[str, list[Any]]


def _gather(pairs: list[tuple[str, Any]]) -> _Fields:
    fields: _Fields = {}
    for key, value in pairs:
        fields.setdefault(key.casefold(), []).append(value)
    return fields


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_gather)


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


def parse_reply(reply: str, cut_off: bool = False) -> Verdict:
    """Find the verdict despite code fences, prose, thinking, Python syntax or a missing end.

    An ambiguous reply is an abstention, never a failure. A reply that was `cut_off` counts only if
    it begins with its answer, because prose might have gone on to another answer.
    """
    text = re.sub(r"(?s)^.*</think>|<think>.*$", "", reply[-_LONGEST_REPLY:]).strip()
    objects, rest = _split_objects(text)
    candidates = objects + _loose_fields(rest) or [{"success": [text.strip("\"'`*.! \n")]}]
    words = {str(word).strip().casefold() for fields in candidates for word in fields["success"]}
    is_clear = words <= _ANSWERS.keys() and len({_ANSWERS[word] for word in words}) == 1
    if not is_clear or (cut_off and not re.match(r"(```\w*\s*)?\{", text)):
        return Verdict(None, abstention="unparsed")
    success = _ANSWERS[words.pop()]
    confidence, rationale = (candidates[0].get(k, [None])[0] for k in ("confidence", "rationale"))
    rationale = rationale if isinstance(rationale, str) else None
    if success is None:
        return Verdict(None, None, rationale, "unknown")
    return Verdict(success, _probability(confidence), rationale)


def _split_objects(text: str) -> tuple[list[_Fields], str]:
    """The outermost JSON objects that give a verdict, and all the text around any object."""
    objects, rest, end = [], [], 0
    for opening in re.finditer(r'\{\s*"', text):
        if opening.start() < end:
            continue
        try:
            fields, stop = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            break  # What follows lies within this one, and may be only a part of the answer.
        rest.append(text[end : opening.start()])
        end = stop
        if len(fields) == 1 and isinstance(wrapped := next(iter(fields.values()))[0], dict):
            fields = wrapped
        objects += [fields] if "success" in fields else []
    return objects, "\n".join([*rest, text[end:]])


def _loose_fields(text: str) -> list[_Fields]:
    """Fields outside valid JSON. `grasp success: yes` and `success: no idea` are not answers."""

    def values(key: str, value: str, ending: str = "") -> list[str]:
        start = rf"(?im)(?:^[ \t>#-]*|[{{,;]\s*){_QUOTES}{key}{_QUOTES}\s*[:=][\s*]*{_QUOTES}"
        return re.findall(f"{start}({value}){ending}", text)

    following = rf"[,;]\s*(?:$|\}}|{_QUOTES}\w*$|{_QUOTES}\w+{_QUOTES}\s*[:=])"
    ending = rf"(?={_QUOTES}\.?[ \t\r]*(?:$|\}}|{following}))"
    # Within an object that never ends, the last number may have lost its digits.
    complete = r"(?=[^\d.])" if "{" in text else ""
    fields = {
        # An unclear value is kept too, so that it makes any other answer ambiguous.
        "success": values("success", rf"\w+{ending}|.*"),
        "confidence": values("confidence", r"\d*\.?\d+%?", complete + ending),
        "rationale": values("rationale", r'[^"\n]*'),
    }
    is_nested = re.search(r"[:\[]\s*\{", text[text.find("{") + 1 :]) and "{" in text
    if not fields["success"]:
        return []
    return [{"success": ["nested"]} if is_nested else {k: v for k, v in fields.items() if v}]


def _probability(value: Any) -> float | None:
    """Read a probability or a percentage. From 1 to 10 the scale is unclear, which gives None."""
    match = re.fullmatch(r"(\d{0,3}\.?\d+)\s*(%?)", str(value).strip())
    number = float(match[1]) if match else float("inf")
    if match and (match[2] or number > 10):
        number /= 100
    return number if number <= 1 else None
