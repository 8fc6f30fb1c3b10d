"""Text with the inputs filled in by Jinja."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import jinja2
import jinja2.meta
import jinja2.sandbox

from fewruns.errors import InputError

# Jinja's comment marks are moved, since ${#array} is common in scripts.
_JINJA = jinja2.sandbox.ImmutableSandboxedEnvironment(
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    comment_start_string="{##",
    comment_end_string="##}",
    finalize=lambda value: " ".join(map(str, value)) if isinstance(value, list) else value,
)
_compiled = lru_cache(maxsize=256)(_JINJA.from_string)


class Text:
    """Text in which `{{ name }}` stands for an input, at full precision. `names` are those that it uses."""

    def __init__(self, source: str, what: str) -> None:
        self.source, self.what = source, what
        try:
            self.names = jinja2.meta.find_undeclared_variables(_JINJA.parse(source))
        except jinja2.TemplateSyntaxError as error:
            raise InputError(
                f"{what}, line {error.lineno}: {error.message}. "
                f"Put text that only looks like a template between {{% raw %}} and {{% endraw %}}."
            ) from error

    def render(self, values: Mapping[str, Any]) -> str:
        """Fill in the values."""
        if "{" not in self.source:
            return self.source
        try:
            return str(_compiled(self.source).render(values))
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise InputError(f"{self.what} cannot be filled in: {error}") from error
