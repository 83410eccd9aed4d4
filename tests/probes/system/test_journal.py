import codecs
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from probes import InputError
from probes.system.files import differences, read_record, replacing, write_json
from probes.system.journal import append_row, prepare_to_append, read_rows


class Row(BaseModel):
    text: str


def texts(path):
    return [row.text for _, row in read_rows(path, Row)]


@given(st.lists(st.text(max_size=5), min_size=1, max_size=4), st.data())
def test_a_cut_at_any_byte_keeps_the_whole_rows_and_can_be_appended_to(values, data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.jsonl"
        for value in values:
            append_row(path, Row(text=value))
        whole = path.read_bytes()
        cut = data.draw(st.integers(0, len(whole)))
        path.write_bytes(whole[:cut])
        # A row that lacks only its newline is whole.
        kept = values[: whole[: cut + 1].count(b"\n")]
        assert texts(path) == kept
        prepare_to_append(path)
        append_row(path, Row(text="next"))
        assert texts(path) == [*kept, "next"]


@pytest.mark.parametrize(
    "content",
    [
        b'{"text": "a"}\r\n{"text": "b"}\r\n',
        b'\n{"text": "a"}\n  \n{"text": "b"}',
        codecs.BOM_UTF8 + b'{"text": "a"}\n{"text": "b"}\n\n',
    ],
)
def test_a_journal_as_editors_save_it(tmp_path, content):
    (tmp_path / "rows").write_bytes(content)
    assert texts(tmp_path / "rows") == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"text": "a"}\n{"te\n{"text": "b"}\n', "line 2: "),
        (b'{"text": "a"}\n{"other": "b"}\n', "line 2: text is missing"),
        (b'{"text": "a"}\r{"text": "b"}\r', "line 1: "),
        ('{"text": "a"}\n'.encode("utf-16"), "saved as UTF-16"),
        (b" " * 2**21, "over the limit"),
    ],
    ids=["torn within", "missing key", "old Mac", "UTF-16", "huge"],
)
def test_other_damage_is_named_and_never_skipped(tmp_path, content, message):
    (tmp_path / "rows").write_bytes(content)
    with pytest.raises(InputError, match=message):
        texts(tmp_path / "rows")


def test_a_failed_replacement_leaves_the_old_file_and_nothing_else(tmp_path):
    def fail_half_way():
        with replacing(tmp_path / "file") as stream:
            stream.write(b"ne")
            raise OSError("full")

    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"):
        fail_half_way()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}


def test_differences_name_their_place_on_either_side():
    stored = {"a": {"b": [1, {"c": 2}]}, "gone": 1}
    wanted = {"a": {"b": [1, {"c": 3, "new": 4, "unset": None}]}}
    assert differences(stored, wanted) == [
        "a.b[1].c was 2, now 3",
        "a.b[1].new was null, now 4",
        "gone was 1, now null",
    ]


def test_a_record_is_validated_into_a_dataclass(tmp_path):
    @dataclass(frozen=True)
    class Record:
        steps: tuple[int, ...]

    write_json(path := tmp_path / "record.json", {"format": 1, "steps": [1, 2]})
    assert read_record(path, Record, newest_format=1) == Record((1, 2))
    write_json(path, {"format": 1, "steps": ["many"]})
    with pytest.raises(InputError, match=r"record\.json: steps\.0"):
        read_record(path, Record, newest_format=1)
