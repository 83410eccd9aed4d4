"""Reading scores as papers print them, without rounding errors."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Literal

from probes.records.values import read_number

if TYPE_CHECKING:  # It imports scipy, and commands that only print scores should start quickly.
    from probes.stats.cutoffs import Shape

Unit = Literal["percent", "fraction"]

# A paper's bold face and footnote marks, and the backslash in LaTeX's percent sign.
_DECORATION = re.compile(r"\\textbf|\\(?=%)|[*_{}$†‡]")
_PLUS_MINUS = re.compile(r"±|\+/?-|\\pm")


@dataclass(frozen=True)
class Printed:
    """`mean` is the mean score of an episode. `precision` is the value of its last digit.

    `spread` is what followed a ±, on the same scale.
    """

    text: str
    mean: Fraction
    precision: Fraction
    spread: "Printed | None" = None

    def count(self, shape: "Shape") -> int:
        """The nearest total, with ties going to the even one."""
        return round(self.mean * shape.episodes)

    def count_range(self, shape: "Shape") -> tuple[int, int]:
        """The least and the greatest total that is printed like this, or else the nearest twice."""
        if not self.can_arise(shape):
            return self.count(shape), self.count(shape)
        least, most = ((self.mean + side * self.precision / 2) * shape.episodes for side in (-1, 1))
        return max(0, math.ceil(least)), min(shape.top_total, math.floor(most))

    def can_arise(self, shape: "Shape") -> bool:
        """Whether some total, once rounded, is printed like this."""
        return abs(Fraction(self.count(shape), shape.episodes) - self.mean) <= self.precision / 2


def read_printed(
    text: str, top_score: int, unit: Unit | None, episodes: int | None = None
) -> Printed:
    """A success rate is in percent, any other score the mean, and `485/500` out of `episodes`.

    The message of a `ValueError` lacks its subject, which the caller puts in front: "--score is".
    """
    bare, *spreads = (part.strip() for part in _PLUS_MINUS.split(_DECORATION.sub("", text), 1))
    if ratio := re.fullmatch(r"(\d{1,9})\s*/\s*([1-9]\d{0,8})", bare):
        if spreads:
            raise ValueError(
                f"is {text!r:.40}, whose ± could be in episodes or in points. Write it as a "
                "score, such as 97.0±0.4."
            )
        if episodes not in (None, int(ratio[2])):
            raise ValueError(
                f"is {bare}, but the shape has {episodes} episodes. Give the --tasks and --trials "
                "that it was measured on."
            )
        printed = Printed(bare, Fraction(int(ratio[1]), int(ratio[2])), Fraction(0))
    elif (number := read_number(bare)) is None:
        raise ValueError(f"is {text!r:.40}, which is no score. Write a number such as 97.2.")
    else:
        value, signed = number[0], "%" in text
        if top_score == 1 and not signed and unit is None and 0 < value <= 1:
            raise ValueError(
                f"is {bare}, which could be {(100 * value).normalize():f}% or {value:f}%. "
                "Write the % sign, or give --unit fraction or --unit percent."
            )
        if top_score > 1 and signed and not number[1]:
            raise ValueError(f"is {text!r:.40}, whose ± alone is in percent. Write both as means.")
        percent = signed or (top_score == 1 and unit != "fraction")
        scale = Fraction(top_score, 100) if percent else Fraction(1)
        precision = scale * Fraction(10) ** int(value.as_tuple().exponent)
        spread = _read_spread(spreads[0], scale) if spreads else None
        printed = Printed(f"{value:f}{'%' * percent}", scale * Fraction(value), precision, spread)
    if not 0 <= printed.mean <= top_score:
        limit = top_score if top_score > 1 or unit == "fraction" else "100%"
        raise ValueError(f"is {bare}, outside 0 to {limit}. Correct it, or check the benchmark.")
    return printed


def _read_spread(text: str, scale: Fraction) -> Printed:
    if not (digits := re.match(r"\d*[.,]?\d+([eE][-+]?\d+)?", text)) or not (
        number := read_number(digits[0])
    ):
        raise ValueError(f"is followed by ±{text!r:.20}, which is no spread. Write 97.2±0.4.")
    precision = scale * Fraction(10) ** int(number[0].as_tuple().exponent)
    return Printed(digits[0], scale * Fraction(number[0]), precision)
