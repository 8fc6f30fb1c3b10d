import re
from pathlib import Path

import pytest

import fewruns as fr

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_each_python_example_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "python"):
        exec(block, {"__name__": "__main__"})
        assert capsys.readouterr().out


def test_the_study_file_of_the_manual_is_valid(tmp_path):
    (tmp_path / "study.toml").write_text(blocks(ROOT / "docs/studies.md", "toml")[0])
    (tmp_path / "my_model.py").write_text("def chaotic(Te, kappa):\n    yield Te")
    assert fr.read_study(tmp_path).preview().runs == 40


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            linked = (page.parent / target).resolve() if target else page
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert not anchor or anchor in [
                re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings
            ], (page, anchor)


def test_the_stub_lists_the_public_names():
    assert sorted(re.findall(r" as (\w+)", (ROOT / "src/fewruns/__init__.pyi").read_text())) == fr.__all__
