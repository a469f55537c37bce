"""A hook of mkdocs: it writes the API reference's pages from the package's public names."""

import inspect
from typing import Any

import gramfield
from mkdocs.structure.files import File, Files


def _page(module: Any) -> str:
    lines = [f"# {module.__name__}", inspect.getdoc(module) or ""]
    for name in module.__all__:
        if callable(getattr(module, name)):
            lines.append(f"::: {module.__name__}.{name}")
    return "\n\n".join(lines)


def on_files(files: Files, config: Any) -> Files:
    """Add one page for each public module."""
    for module in (gramfield, gramfield.datasets, gramfield.plot):
        path = f"reference/{module.__name__}.md"
        files.append(File.generated(config, path, content=_page(module)))
    return files
