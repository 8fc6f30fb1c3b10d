"""Text and tables for a notebook. Users' names are taken neither for HTML nor for mathematics."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape


def html_text(words: object, tag: str = "p") -> str:
    """Return an element that holds this text. The classes keep MathJax out, in its old and new versions."""
    return f'<{tag} class="tex2jax_ignore mathjax_ignore">{escape(str(words))}</{tag}>'


def html_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table whose rows are named by their first cells."""
    head = "".join(html_text(header, "th") for header in headers)
    body = "".join(
        f"<tr>{html_text(name, 'th')}{''.join(html_text(cell, 'td') for cell in cells)}</tr>"
        for name, *cells in rows
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
