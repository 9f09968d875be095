"""The README, the docs and the vignettes show what their code really gives."""

import re
from pathlib import Path

import pytest

import modsel
from tests.documents import BLOCK, rendered

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("vignettes/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def without_versions(text):
    return re.sub(r"Computations\s+used.*?patsy\s+\S+(,\s+scikit-learn\s+\S+)?", "", text, flags=re.DOTALL)


@each_page
def test_the_output_is_todays(page, tmp_path):
    (tmp_path / "figures").mkdir()
    text = page.read_text(encoding="utf-8")
    assert without_versions(rendered(text, tmp_path)) == without_versions(text)
    for figure in (tmp_path / "figures").iterdir():
        assert f"figures/{figure.name})" in text


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_has_an_example_in_the_docs():
    pages = (page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    code = "".join(block["code"] for text in pages for block in BLOCK.finditer(text))
    assert [name for name in modsel.__all__ if f"modsel.{name}" not in code] == []
