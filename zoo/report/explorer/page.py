"""Put the content, the script and the style into one file that may load nothing but its own pictures."""

import base64
import hashlib
import json
import re
from pathlib import Path
from string import Template

from zoo.report.explorer.content import page_content
from zoo.report.explorer.heat import write_heat
from zoo.report.explorer.pictures import load_pictures
from zoo.report.explorer.strips import remove_other_strips
from zoo.report.pooling import by_seed
from zoo.report.results import Results
from zoo.storage.files import write_text

PAGE = "explore.html"
_WEB = Path(__file__).with_name("web")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)


def write_explorer(results: Results, private: Path) -> Path:
    """Call it under the run's lock: it also deletes the pictures that the page no longer shows."""
    pictures = load_pictures(private)
    heat = {
        (row.name, folds[0].seed): write_heat(private, folds)
        for row in results.scored
        for folds in by_seed(row.record.trials)
    }
    # With no "<" in it, no text of the user's can end the element that holds it.
    content = json.dumps(page_content(results, pictures, heat), separators=(",", ":")).replace("<", "\\u003c")
    script, style = "".join(_modules("main.js", {}).values()), _source("style.css")
    page = Template(_source("page.html")).substitute(
        content=content, script=script, style=style, script_hash=_hash(script), style_hash=_hash(style)
    )
    write_text(private / PAGE, page)
    layers = (layer.strips for layer in pictures.layers.values())
    remove_other_strips(private, [*layers, *filter(None, heat.values())])
    return private / PAGE


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    """Each after its imports. Browsers import nothing from disk, so all are joined, and share one scope."""
    if name not in found:
        for imported in _IMPORT.findall(source := _source(name)):
            _modules(imported, found)
        found[name] = _IMPORT.sub("", source)
    return found


def _source(name: str) -> str:
    return (_WEB / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
