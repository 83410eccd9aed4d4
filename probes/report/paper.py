"""Tables as Markdown, CSV and LaTeX, and figures as PDF, in which users' names stay text."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from probes.records.export import write_csv
from probes.report.document import Cell, Listing, Plot
from probes.system.files import replacing

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_LATEX = {
    **{chr(code): f"$\\{name}$" for code, name in enumerate(_GREEK.split(), 0x3B1)},
    **{chr(0x2080 + digit): f"$_{digit}$" for digit in range(10)},  # As in the policy pi-zero.
    "\N{GREEK SMALL LETTER OMICRON}": "o",
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # LaTeX could join these to a `\\`.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
}
_WIDE = 40  # A LaTeX column wraps if a cell has more characters than this.


def paper_files(folder: Path, parts: Sequence[Listing | Plot]) -> dict[Path, Callable[[], None]]:
    """The path of each file, with a function that writes it."""
    writers: dict[str, Callable[[Path], None]] = {}
    for part in parts:
        if isinstance(part, Plot):
            writers[f"{part.name}.pdf"] = part.draw
        else:
            writers[f"{part.name}.csv"] = partial(write_csv, header=part.headings, rows=part.rows)
            writers[f"{part.name}.md"] = partial(_write, text=as_markdown(part))
            writers[f"{part.name}.tex"] = partial(_write, text=as_latex(part))
    return {folder / name: partial(write, folder / name) for name, write in writers.items()}


def files_named(folder: Path, names: Sequence[str]) -> list[Path]:
    """The files that a report would write for tables and figures with these names."""
    pattern = rf"({'|'.join(map(re.escape, names))})(_\d+)?\.(csv|md|tex|pdf)"
    return sorted(path for path in folder.glob("*") if re.fullmatch(pattern, path.name))


def as_markdown(listing: Listing) -> str:
    def line(cells: Sequence[Cell]) -> str:
        return f"| {' | '.join(map(_markdown, cells))} |"

    columns = range(len(listing.headings))
    rule = "|" + "".join("--:|" if listing.is_numeric(column) else "---|" for column in columns)
    table = "\n".join([line(listing.headings), rule, *map(line, listing.rows)])
    return "\n\n".join([table, *map(_markdown, [listing.caption, *listing.notes])]) + "\n"


def as_latex(listing: Listing) -> str:
    def line(cells: Sequence[Cell]) -> str:
        return f"    {' & '.join(map(_latex, cells))} \\\\"

    columns = range(len(listing.headings))
    wide = [c for c in columns if any(len(str(row[c])) > _WIDE for row in listing.rows)]
    share = max(0.15, 0.75 - 0.1 * (len(columns) - len(wide))) / max(1, len(wide))
    wrapping = f"p{{{share:.2f}\\linewidth}}"
    caption = " ".join(f"{text.removesuffix('.')}." for text in (listing.caption, *listing.notes))
    layout = "".join(
        wrapping if column in wide else "r" if listing.is_numeric(column) else "l"
        for column in columns
    )
    lines = [
        r"% Needs \usepackage{booktabs}, and XeLaTeX or LuaLaTeX for names in other scripts.",
        r"\begin{table}",
        r"  \centering\footnotesize",
        f"  \\caption{{{_latex(caption)}}}",
        f"  \\label{{tab:{listing.name}}}",
        f"  \\begin{{tabular}}{{{layout}}}",
        r"    \toprule",
        line(listing.headings),
        r"    \midrule",
        *map(line, listing.rows),
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _markdown(cell: Cell) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _one_line(cell))


def _latex(cell: Cell) -> str:
    text = "".join(_LATEX.get(character, character) for character in _one_line(cell))
    return re.sub(r"-(?=-)", "-{}", text)


def _one_line(cell: Cell) -> str:
    return "" if cell is None else "".join(c if c.isprintable() else " " for c in str(cell))


def _write(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())
