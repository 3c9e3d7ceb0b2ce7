"""A board as HTML that holds its own pictures."""

import base64
from pathlib import Path

from markdown_it import MarkdownIt

_NOTEBOOK_STYLE = """\
<style>
div.zoo-board table { display: block; overflow-x: auto; margin-left: 0; table-layout: auto; }
div.zoo-board th, div.zoo-board td { text-align: left; }
div.zoo-board img { max-width: 100%; }
</style>
"""


def board_html(board: Path) -> str:
    """`board` is a leaderboard.md as we wrote it: its markup is ours, and a user's text in it is escaped."""
    markdown = MarkdownIt().enable("table")
    tokens = markdown.parse(board.read_text("utf-8"))
    for image in (child for token in tokens for child in token.children or () if child.type == "image"):
        picture = (board.parent / str(image.attrs["src"])).read_bytes()
        image.attrs["src"] = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
    return markdown.renderer.render(tokens, markdown.options, {})


def for_notebook(body: str) -> str:
    """The classes stop MathJax from taking a name with dollar signs for a formula."""
    return f'{_NOTEBOOK_STYLE}<div class="zoo-board tex2jax_ignore mathjax_ignore">\n{body}</div>\n'
