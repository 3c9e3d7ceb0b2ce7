from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    """import-linter checks the layers; this also finds a cycle within one, or hidden in a function."""
    graph = grimp.build_graph("zoo", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)
