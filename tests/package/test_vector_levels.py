"""`GRAMFIELD_SIMD` chooses the vector instructions, and every level gives the right results."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest
from gramfield import _core
from numpy._core._multiarray_umath import __cpu_features__ as cpu_features

pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="other processors have one level"
)

TESTS = Path(__file__).parents[1]

#: Each setting, the name of its level, and what NumPy calls the instructions that it needs.
LEVELS = [("baseline", "sse2", "SSE2"), ("sse4.2", "sse4_2", "SSE42"), ("avx2", "avx2", "AVX2")]

#: The tests against slow references say so in their names, wherever they are kept.
WORDS = ("reference", "definition", "equation", "gradient")
NAMES_A_REFERENCE = re.compile(rf"^def (test_\w*(?:{'|'.join(WORDS)})\w*)", re.MULTILINE)


def reference_tests():
    for path in sorted(TESTS.rglob("test_*.py")):
        for name in NAMES_A_REFERENCE.findall(path.read_text(encoding="utf-8")):
            yield f"{path}::{name}"


@pytest.fixture(params=LEVELS, ids=[setting for setting, _, _ in LEVELS])
def level(request, monkeypatch):
    setting, name, instructions = request.param
    if not cpu_features[instructions]:
        pytest.skip(f"this processor lacks {instructions}")
    monkeypatch.setenv("GRAMFIELD_SIMD", setting)
    return name


def test_the_variable_sets_the_level(python, level):
    assert python("print(gf._core.simd_level())") == level


def test_lower_levels_are_right_too(level):
    if level == _core.simd_level():
        pytest.skip("the other tests run at this level")
    tests = list(reference_tests())
    folders = {Path(test).parent.name for test in tests}
    assert {"fields", "models", "paper", "anomalies"} <= folders, "each stage has vector code"
    few_examples = ["--hypothesis-profile=fuzz", "--hypothesis-seed=0"]
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-n0",
            "-p",
            "no:cacheprovider",
            *few_examples,
            *tests,
        ],
        env=os.environ | {"FUZZ_EXAMPLES": "10"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
