"""The manual as a site: ``python dev.py -m sphinx docs site``."""

import re

project, html_title, html_theme = "stackelberg", "stackelberg", "furo"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
autodoc_typehints, autodoc_preserve_defaults, autodoc_member_order = "none", True, "bysource"
autodoc_inherit_docstrings, autoclass_content = False, "both"

CONTENTS = {
    "Start": "tutorial",
    "Kinds of game": "continuous constraints several-followers finite incentives levers crowds "
    "roads inference simulators",
    "How to": "models limits-and-populations unknown-rewards strategies new-game outside sweeps "
    "results cluster",
    "Look up": "reference papers benchmarks measurements layout",
}


def completed(app, name, source):
    """The pages are plain Markdown, so what only the site needs is added here."""
    text = re.sub(r'```(\w+) title="(.+)"', r"```{code-block} \1\n:caption: \2\n", source[0])
    members = r"```{eval-rst}\n.. automodule:: \1\n   :members:\n```"
    text = re.sub(r"<!-- members of (\S+) -->", members, text.replace("```sh norun", "```sh"))
    for caption, pages in CONTENTS.items() if name == "index" else ():
        text += "\n".join(
            ["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages.split(), "```"]
        )
    source[0] = re.sub(r"(```|code-block} )csv", r"\1text", text)


def setup(app):
    app.connect("source-read", completed)
