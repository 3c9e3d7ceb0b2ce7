"""The manual stays short, every page is in the index, and every link leads somewhere."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

DOCS = Path(__file__).parents[2] / "docs"


def links(text):
    inline = (each for block in MarkdownIt().parse(text) for each in block.children or ())
    targets = (each.attrs["href"] for each in inline if each.type == "link_open")
    return [target for target in targets if "://" not in target]


def anchors(page):
    titles = re.findall("^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_index_has_every_page():
    index = DOCS / "README.md"
    assert {index.name, *links(index.read_text("utf-8"))} == {page.name for page in DOCS.glob("*.md")}


def test_the_manual_can_be_read_in_half_an_hour():
    manual = (DOCS / "README.md").read_text("utf-8").partition("## Reference")[0]
    words = " ".join((DOCS / page).read_text("utf-8") for page in links(manual)).split()
    assert sum(any(map(str.isalnum, word)) for word in words) <= 7000


def test_every_link_and_anchor_exists():
    broken = []
    for page in (DOCS.parent / "README.md", *DOCS.rglob("*.md")):
        for link in links(page.read_text("utf-8")):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
