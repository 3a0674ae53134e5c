"""The linter rejects an include that points the wrong way."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKER = Path(__file__).resolve().parents[2] / "scripts" / "check_layers.py"
HEADERS = ["src/base/a.h", "src/rules/a.h", "src/format/a.h", "src/sqlfuncs/a.h", "rowfilter.h"]


@pytest.mark.parametrize("source, include, complaint", [
    ("src/rules/b.c", "base/a.h", None),
    ("src/rules/b.c", "utils/rel.h", None),
    ("src/plan/b.c", "format/a.h", None),
    ("columnlist.c", "rowfilter.h", None),
    ("src/base/b.c", "rules/a.h", "src/base/b.c:1: layer base must not include src/rules/a.h"),
    ("src/base/b.c", "../rules/a.h", "must not include src/rules/a.h"),
    ("src/rules/b.c", "rowfilter.h", "must not include rowfilter.h"),
    ("src/format/json/b.c", "rules/a.h", "layer format must not"),
    ("filterdecode.c", "sqlfuncs/a.h", "layer filterdecode must not"),
    ("stray.c", "base/a.h", "stray.c: is in none of the layers"),
])
def test_an_include(tmp_path, source, include, complaint):
    for name in [*HEADERS, source]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{include}"\n' if name == source else "")

    result = subprocess.run([sys.executable, CHECKER, tmp_path], capture_output=True, text=True)

    assert result.returncode == (complaint is not None)
    assert (complaint or "") in result.stderr
