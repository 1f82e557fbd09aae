"""Lines and tables, as text or HTML. Content is escaped, so it cannot act as markup or control codes."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

Style = Literal["", "bold", "dim", "good", "busy", "bad"]


class Span(NamedTuple):
    text: str
    style: Style = ""


class Table(NamedTuple):
    headers: Sequence[str]  # one that starts with ">" is aligned to the right
    rows: Sequence[Sequence[Span | str]]


Line = list[Span | str]
Page = list[Line | Table]

_ANSI = {"bold": "1", "dim": "2", "good": "32", "busy": "33", "bad": "31"}
_CSS = {
    "": "",
    "bold": "font-weight:bold",
    "dim": "opacity:.6",
    "good": "color:#2da44e",
    "busy": "color:#bf8700",
    "bad": "color:#e5484d",
}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """On one line, with control characters spelled out."""
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def paint(span: Span, color: bool) -> str:
    return f"\x1b[{_ANSI[span.style]}m{span.text}\x1b[0m" if color and span.style and span.text else span.text


def to_text(page: Page, color: bool = False) -> str:
    lines: list[str] = []
    for block in page:
        if isinstance(block, Table):
            lines += _table_lines(block, color)
        else:
            lines.append("".join(paint(_span(part), color) for part in block).rstrip())
    return "\n".join(lines)


def to_html(page: Page) -> str:
    from html import escape

    def element(tag: str, part: Span | str, header: str = "") -> str:
        text, style = _span(part)
        align = "right" if header.startswith(">") else "left"
        return f'<{tag} style="text-align:{align};white-space:pre-wrap;{_CSS[style]}">{escape(text)}</{tag}>'

    html = ""
    for block in page:
        if isinstance(block, Table):
            columns = [
                [element("th", header.lstrip(">"), header), *(element("td", cell, header) for cell in cells)]
                for header, cells in _used_columns(block)
            ]
            rows = (f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
            html += f"<table>{''.join(rows)}</table>"
        else:
            html += f"<div>{''.join(element('span', part) for part in block)}</div>"
    return html


def _span(part: Span | str) -> Span:
    return Span(printable(part)) if isinstance(part, str) else Span(printable(part.text), part.style)


def _used_columns(table: Table) -> list[tuple[str, Sequence[Span | str]]]:
    """Each with its header."""
    columns = zip(table.headers, zip(*table.rows, strict=True), strict=False)
    return [(header, cells) for header, cells in columns if any(_span(cell).text for cell in set(cells))]


def _table_lines(table: Table, color: bool) -> list[str]:
    used, columns = _used_columns(table), []
    has_headers = any(header for header, _ in used)
    for header, body in used:
        cells = [Span(header.lstrip(">"), "dim"), *body] if has_headers else body
        spans = {cell: _span(cell) for cell in set(cells)}  # most cells of a long table repeat
        width, aligned = max(len(span.text) for span in spans.values()), {}
        for cell, span in spans.items():
            text, gap = paint(span, color), " " * (width - len(span.text))
            aligned[cell] = gap + text if header.startswith(">") else text + gap
        columns.append([aligned[cell] for cell in cells])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
