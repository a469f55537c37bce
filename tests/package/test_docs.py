"""Every example in the docstrings, the manual and examples/ runs."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import gramfield as gf
import pytest
from gramfield._base.state import Optional
from gramfield.cli._parser import make_parser

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(gf.__path__, "gramfield.")
    if not module.name.endswith(("__main__", "_core"))
]
DOCTESTS = [
    test
    for name in MODULES
    for test in doctest.DocTestFinder().find(importlib.import_module(name))
    if test.examples
]


def test_every_public_name_has_a_docstring():
    public = [
        getattr(module, name) for module in (gf, gf.datasets, gf.plot) for name in module.__all__
    ]
    methods = [
        value
        for kind in public
        if inspect.isclass(kind)
        for name, value in vars(kind).items()
        if name[0] != "_" and callable(value)
    ]
    assert [value for value in public + methods if not value.__doc__] == []


PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (gf, gf.datasets, gf.plot)
    for name in module.__all__
    # A warning has no options, and no signature to inspect.
    if callable(getattr(module, name)) and not name.endswith("Warning")
}


@pytest.mark.parametrize("name", PUBLIC)
def test_docstrings_list_every_option_and_fitted_attribute(name):
    public = PUBLIC[name]
    parameters = inspect.signature(public).parameters.values()
    names = {each.name for each in parameters if each.kind is not each.VAR_KEYWORD}
    saved = public._STATE.kinds if hasattr(public, "_STATE") else {}
    # Classes share their optional entries, even those that some of them never have.
    always_saved = [entry for entry, kind in saved.items() if not isinstance(kind, Optional)]
    names |= {entry for entry in always_saved if entry.endswith("_")}
    assert names - set(re.findall(r"\w+", public.__doc__)) == set()


@pytest.mark.parametrize("test", DOCTESTS, ids=lambda test: test.name)
def test_docstring_examples(test):
    # An example must run as pasted, without the names of the module that it stands in.
    test.globs = {}
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page):
    text = page.read_text(encoding="utf-8")
    namespace = {}
    for code in re.findall(r"^```python\n(.*?)^```", text, re.S | re.M):
        exec(compile(code, page.name, "exec"), namespace)
    for command in re.findall(
        r"^(?:.*\| )?gramfield (\w+ .*)",
        "\n".join(re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M)),
        re.M,
    ):
        make_parser().parse_args(shlex.split(command.split(" > ")[0], comments=True))
    links = re.findall(r"\]\((?!http|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name
)
def test_examples(path, capsys, monkeypatch):
    if "import timm" in path.read_text(encoding="utf-8"):
        pytest.skip("it downloads a pretrained network")
    monkeypatch.setattr("sys.argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


def test_the_readme_needs_no_file_beside_it():
    """A package index shows the README alone, so a relative link or picture would be broken."""
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    assert re.findall(r"\]\((?!https://)[^)]+\)", text) == []
    pages = re.findall(r"`(docs/[\w-]+\.md)`", text)
    assert pages
    assert [page for page in pages if not (ROOT / page).exists()] == []
