"""chestzoo: a model zoo and benchmark harness for chest X-ray and CT.

The public API is listed in `__init__.pyi`. Each name loads on first use, so that `import zoo` is instant.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
