"""Markdown that is drawn as it arrives, a line at a time, so that no line is parsed or printed twice."""

from deepcli.ui.repl.markdown.stream import MarkdownStream, render_markdown

__all__ = ["MarkdownStream", "render_markdown"]
