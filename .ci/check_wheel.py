"""The wheel holds the core and the plugins and nothing else, and every plugin has its entry point."""

import configparser
import sys
import zipfile
from pathlib import Path

wheel = zipfile.ZipFile(sys.argv[1])
names = wheel.namelist()
plugins = {init.parent.name for init in Path("plugins").glob("*/__init__.py")}

top_level = {name.partition("/")[0] for name in names if ".dist-info/" not in name}
assert top_level == {"zoo", *plugins}, top_level
assert {"zoo/__init__.pyi", "zoo/py.typed", "zoo/harness/phantoms.toml", "zoo/models/predict.py"} <= set(
    names
)
assert {"zoo/data/lungs/finder.safetensors", "zoo/data/lungs/finder.md"} <= set(names)
assert {file.as_posix() for file in Path("zoo/report/explorer/web").iterdir()} <= set(names)

points = configparser.ConfigParser()
points.read_string(wheel.read(next(name for name in names if name.endswith("/entry_points.txt"))).decode())
assert dict(points["console_scripts"]) == {"zoo": "zoo.cli:main"}
assert set(points["chestzoo"].values()) == plugins
print(f"The wheel has the core and {len(plugins)} plugins.")
