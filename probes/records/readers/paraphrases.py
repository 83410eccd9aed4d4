"""Other wordings of instructions: a user's file, or our own model-written list."""

from pathlib import Path

from probes.envs import InputError
from probes.records.readers.files import read_columns
from probes.system.text import as_plain_words

OURS = Path(__file__).with_name("paraphrases.csv")

MAX_ROWS = 10_000
MAX_CHARACTERS = 1000

_COLUMNS = ("instruction", "paraphrase")


def read_paraphrases(path: Path) -> dict[str, list[str]]:
    """Each instruction's paraphrases. The keys are `as_plain_words` of the instructions."""
    sheet = read_columns(path, _COLUMNS)
    if not all(map(sheet.has, _COLUMNS)):
        raise InputError(
            f"{path} needs the columns instruction and paraphrase, with a row for each paraphrase."
        )
    if len(sheet) > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows. Remove some.")
    listed: dict[str, dict[str, None]] = {}
    for row, (instruction, paraphrase) in enumerate(zip(*map(sheet.texts, _COLUMNS), strict=True)):
        if not (instruction and paraphrase):
            sheet.refuse(row, "a cell is empty. Give both the instruction and its paraphrase.")
        if len(paraphrase) > MAX_CHARACTERS:
            sheet.refuse(row, f"over the limit of {MAX_CHARACTERS:,} characters. Shorten it.")
        if paraphrase == instruction:
            sheet.refuse(row, "the paraphrase is the instruction itself. Reword or remove it.")
        listed.setdefault(as_plain_words(instruction), {})[paraphrase] = None
    return {key: list(paraphrases) for key, paraphrases in listed.items()}
