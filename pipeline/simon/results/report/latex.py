"""Writes a table of text as LaTeX."""

from simon.results.report.tables import Entry, Table

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "±": r"$\pm$",
        "\n": " ",
    }
)


def latex(table: Table, name: str, title: str, notes: list[str]) -> str:
    """Return a `table` environment, whose label is `name`."""
    alignments = "l" * len(table.label_headings) + "c" * len(table.columns)
    lines = [
        "% Needs the packages booktabs and graphicx.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escaped(title)}.}}",
        rf"\label{{{name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        *_header(table),
        r"\midrule",
        *_body(table),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_escaped(' '.join(notes))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _header(table: Table) -> list[str]:
    *upper_levels, lowest_level = table.header()
    blanks = ["" for _ in table.label_headings]
    lines = []
    for headings in upper_levels:
        line = _line([*blanks, *_spanning(headings)])
        first_column = len(blanks) + 1
        for _, width in headings:
            line += rf" \cmidrule(lr){{{first_column}-{first_column + width - 1}}}"
            first_column += width
        lines.append(line)
    lines.append(_line([*map(_escaped, table.label_headings), *_spanning(lowest_level)]))
    return lines


def _spanning(headings: list[tuple[str, int]]) -> list[str]:
    return [rf"\multicolumn{{{width}}}{{c}}{{{_escaped(heading)}}}" for heading, width in headings]


def _body(table: Table) -> list[str]:
    lines = []
    for starts_group, labels, entries in table.body():
        if starts_group:
            lines.append(r"\midrule")
        lines.append(_line([*map(_escaped, labels), *map(_entry, entries)]))
    return lines


def _entry(entry: Entry) -> str:
    if entry.small:
        return rf"{_escaped(entry.text)} {{\scriptsize {_escaped(entry.small)}}}"
    return _escaped(entry.text)


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escaped(text: str) -> str:
    return text.translate(_ESCAPES)
