"""The manual's examples run. A block below a line that ends in `name`: is a file of that name.

```sh blocks run as they are. ```bash blocks take long or need a cluster, so only their options are checked.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import fewruns as fr
from fewruns import tokamak
from fewruns.cli import app

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
COMMANDS = typer.main.get_command(app).commands


def blocks(page, *languages):
    found = re.findall(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", PAGES[page], re.DOTALL)
    return [block for block in found if not languages or block[1] in languages]


def options(command):
    return {name for each in COMMANDS[command].params for name in each.opts if name.startswith("--")}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python", "sh")], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name, language, text in blocks(page):
        if name:
            Path(name).write_text(text)
        elif language == "python":
            exec(text, {"__name__": "__main__"})
            assert capfd.readouterr().out
        elif language == "sh":
            subprocess.run(["sh", "-ec", text], check=True, timeout=120)
            assert capfd.readouterr().out


def test_commands_are_shown_with_options_that_they_have():
    shown = [line for page in PAGES for *_, text in blocks(page, "bash") for line in text.splitlines()]
    found = [match for line in shown for match in re.findall(r"fewruns (\w+)([^#&]*)", line)]
    assert found
    for command, rest in found:
        assert set(re.findall(r"--[\w-]+", rest)) <= options(command)


def test_the_reference_names_every_command_option_and_public_name():
    commands, names, fusion = (PAGES[ROOT / f"docs/{name}.md"] for name in ("commands", "api", "tokamak"))
    for command in (name for name, each in COMMANDS.items() if not each.hidden):
        assert f"`fewruns {command}" in commands
        assert options(command) <= set(re.findall(r"--[\w-]+", commands))
    assert set(fr.__all__) <= set(re.findall(r"\w+", names))
    assert set(tokamak.__all__) <= set(re.findall(r"\w+", fusion))


def test_the_study_file_of_the_manual_is_valid(tmp_path):
    (tmp_path / "study.toml").write_text(blocks(ROOT / "docs/studies.md", "toml")[1][2])
    (tmp_path / "my_model.py").write_text("def chaotic(Te, kappa):\n    yield Te")
    assert fr.read_study(tmp_path).preview().runs == 40


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            linked = (page.parent / target).resolve() if target else page
            assert linked.is_file(), (page, target)
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(linked, ""))
            assert not anchor or anchor in [
                re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings
            ], (page, anchor)


def test_the_stub_lists_the_public_names():
    assert sorted(re.findall(r" as (\w+)", (ROOT / "src/fewruns/__init__.pyi").read_text())) == fr.__all__
