import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.judges.prompt import PROMPT, parse_reply


@pytest.mark.parametrize(
    ("reply", "success", "confidence"),
    [
        ('```json\n{"success": true, "confidence": 0.8}\n```', True, 0.8),
        ('Sure {here}: {"verdict": {"Success": "No", "confidence": "85%"}} Bye', False, 0.85),
        ("{'success': False, 'confidence': 90,}", False, 0.9),
        ('{"success": true, "confidence": 0.5, "rationale": "It ran out of tok', True, 0.5),
        ('<think>{"success": false}</think>{"success": true, "confidence": 7}', True, None),
        (
            '{"success": false, "rationale": "I first wrote \\"success\\": true, wrongly"}',
            False,
            None,
        ),
        ("**Success:** yes\nConfidence: .7", True, 0.7),
        ("No.", False, None),
        ('{"steps": [{"success": true}], "success": false}', False, None),
        ('{"success": true, "confidence": 0.', True, None),
        ('{"success": false, "confid', False, None),
        ('{"success": true, "confidence": NaN}', True, None),
    ],
)
def test_a_verdict_is_found_however_it_is_wrapped(reply, success, confidence):
    verdict = parse_reply(reply)
    assert (verdict.success, verdict.confidence, verdict.abstention) == (success, confidence, None)


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ('{"success": "unknown", "confidence": 0.9}', "unknown"),
        ('{"success": null}', "unknown"),
        ("Unknown", "unknown"),
        ('{"success": "partial"}', "unparsed"),
        ('{"success": 0.5}', "unparsed"),
        ('{"success": true, false or "unknown"}', "unparsed"),
        ('{"success": true} or {"success": false}', "unparsed"),
        ("success: no idea", "unparsed"),
        ("No frames were attached, so I cannot say.", "unparsed"),
        ('<think>so far {"success": true}', "unparsed"),
        (PROMPT, "unparsed"),
        ('Format: {"success": true}\nMine: {"success": false, "rationale": "the', "unparsed"),
        ('{"success": true}\nWait, it fell. Correction:\nsuccess: false', "unparsed"),
        ('{"steps": [{"success": true}], "overall": "failure"}', "unparsed"),
        ('{"steps": [{"success": true}], "overa', "unparsed"),
        ("Grasp success: yes\nPlacement failed.", "unparsed"),
        ('{"success": true, "success": false}', "unparsed"),
    ],
)
def test_what_is_not_clear_is_an_abstention_and_never_a_failure(reply, why):
    assert (parse_reply(reply).success, parse_reply(reply).abstention) == (None, why)


def test_a_reply_that_was_cut_off_counts_only_if_it_began_with_its_answer():
    assert (
        parse_reply('If it is shut I say {"success": true}. But it', cut_off=True).success is None
    )
    assert parse_reply('```json\n{"success": true, "rationale": "It', cut_off=True).success


@given(st.booleans(), st.floats(0, 1).map(lambda x: round(x, 3)), st.text(), st.text("ab \n`:"))
def test_valid_json_is_read_whatever_its_rationale_holds(success, confidence, rationale, prose):
    reply = json.dumps({"rationale": rationale, "success": success, "confidence": confidence})
    verdict = parse_reply(prose + reply + prose)
    assert (verdict.success, verdict.confidence, verdict.rationale) == (
        success,
        confidence,
        rationale,
    )


@given(st.lists(st.sampled_from([*'{}[]":, \n', "success", "true", "confidence", "9", "."])))
def test_any_text_gives_a_verdict_or_an_abstention(parts):
    verdict = parse_reply("".join(parts))
    assert (verdict.success is None) == (verdict.abstention is not None)
    assert 0 <= (verdict.confidence or 0) <= 1
