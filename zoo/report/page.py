"""A board as one HTML page that holds its own pictures."""

import html
from pathlib import Path

from zoo.report.board_html import board_html

_HEAD = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2328; }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h2 { border-bottom: 1px solid #d1d9e0; margin-top: 2rem; }
table { border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums; }
table, details { margin: 1rem 0; }
th, td { border-bottom: 1px solid #d1d9e0; padding: 0.3rem 0.7rem; text-align: left; vertical-align: top; }
sub { color: #59636e; font-size: 0.75em; vertical-align: baseline; }
td[style*="right"] { white-space: nowrap; }
img { max-width: 100%; }
blockquote { border-left: 4px solid #d55e00; margin-left: 0; padding-left: 1rem; }
pre { background: #f6f8fa; overflow-x: auto; padding: 1rem; }
summary { cursor: pointer; font-weight: 600; }
</style>
"""


def as_html(board: Path, title: str) -> str:
    return f"{_HEAD}<title>{html.escape(title)}</title>\n{board_html(board)}</html>\n"
