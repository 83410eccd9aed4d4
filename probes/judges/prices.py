"""The price table: `model`, `input` and `output`, in US dollars for a million tokens."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from probes.records.export import write_csv
from probes.records.readers.files import read_columns
from probes.records.values import read_number

FILE = "prices.csv"

_COLUMNS = ("model", "input", "output")


@dataclass(frozen=True)
class Price:
    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


def read_prices(path: Path) -> dict[str, Price]:
    sheet = read_columns(path, _COLUMNS)
    listed = map(Price, sheet.values("input", _read_dollars), sheet.values("output", _read_dollars))
    prices: dict[str, Price] = {}
    for row, (model, price) in enumerate(zip(sheet.texts("model"), listed, strict=True)):
        if not model:
            sheet.refuse(row, "model is empty. Fill it in, or remove the row.")
        if prices.setdefault(model, price) != price:
            sheet.refuse(row, f"{model} has another price further up. Keep one.")
    return prices


def write_prices(path: Path, prices: Mapping[str, Price]) -> None:
    write_csv(path, _COLUMNS, ((model, p.input, p.output) for model, p in prices.items()))


def _read_dollars(text: str) -> float:
    number = read_number(re.sub(r"^(US)?\$\s*|\s*(\$|USD)$", "", text))
    if number is None or number[1] or number[0] < 0:
        raise ValueError(f"is {text!r:.40}. Write US dollars for a million tokens, such as 1.25.")
    return float(number[0])
