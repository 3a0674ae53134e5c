"""One version number and one list of majors, wherever they appear."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def find(pattern, name):
    return re.search(pattern, (ROOT / name).read_text(), re.M)[1]


VERSION = find(r"^default_version = '(.*)'$", "filterdecode.control")
META = json.loads((ROOT / "META.json").read_text())


def test_packaging_has_the_extensions_version():
    provided = META["provides"]["filterdecode"]

    assert re.fullmatch(r"\d+\.\d+\.\d+", VERSION)
    assert find(r"\Afilterdecode \((.*?)\)", "debian/changelog") == VERSION
    assert META["version"] == provided["version"] == VERSION
    assert provided["file"].endswith(f"--{VERSION}.sql")
    assert (ROOT / provided["file"]).exists()


def test_the_docs_name_no_other_version():
    text = "".join(page.read_text() for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])

    assert set(re.findall(r"filterdecode(?:--|[-_ ])v?(\d+\.\d+\.\d+)", text)) == {VERSION}


def test_the_supported_majors_agree():
    majors = (ROOT / "debian/pgversions").read_text().split()

    assert find(r"^majors=\((.*)\)$", "scripts/common.sh").split() == majors[::-1]
    assert find(r"major: \[(.*)\]$", ".github/workflows/ci.yml").split(", ") == majors
    assert META["prereqs"]["runtime"]["requires"]["PostgreSQL"] == (
        f">= {majors[0]}.0.0, < {int(majors[-1]) + 1}.0.0")
