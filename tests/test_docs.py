"""Every example in the README and the manual runs, and every link leads somewhere.

A page's blocks run in order, in one namespace and one empty folder. A block with a ``title`` is
saved as that file. In ``sh`` blocks, the lines that call the command line are run, unless the block
is marked ``norun``.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:python (?:dev\.py )?run\.py|stackelberg) (.*)", re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def as_script(page):
    lines = ["from stackelberg.cli import main as _main", "import pathlib as _pathlib"]
    for language, options, text in BLOCK.findall(page.read_text()):
        if title := re.search(r'title="(.+?)"', options):
            lines.append(f"_pathlib.Path({title[1]!r}).write_text({text!r})")
        elif language == "python":
            lines.append(text)
        elif language == "sh" and "norun" not in options:
            for command in COMMAND.findall(text.replace("\\\n", " ")):
                lines.append(f"assert _main({shlex.split(command, comments=True)}) == 0")
    return "\n".join(lines)


@each_page
def test_the_examples_run(page, tmp_path):
    (tmp_path / "scenarios").symlink_to(ROOT / "scenarios")
    (tmp_path / "page.py").write_text(as_script(page))
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


@each_page
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())
    ):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", one).lower().replace(" ", "-") for one in headings
            ]


def test_the_map_of_the_papers_names_real_tests():
    source = "".join(file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs" / "papers.md").read_text())
    assert named and [name for name in named if f"def {name}(" not in source] == []
