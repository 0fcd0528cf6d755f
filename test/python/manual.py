"""The fenced blocks of the README and the manual."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


class Block(NamedTuple):
    page: str
    language: str
    text: str

    @property
    def builds(self):
        """Such commands cannot run beside other tests, and are left to test/setup."""
        return self.language == "sh" and bool(re.search(r"tools/dev|ninja|pip |mutate", self.text))

    def __str__(self):
        return f"{self.page}: {self.text[:40].splitlines()[0]}"


BLOCKS = [
    Block(page.stem, language, textwrap.dedent(text))
    for page in PAGES
    for language, text in re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", page.read_text())
]


def select(*languages):
    return [block for block in BLOCKS if block.language in languages]


def rewrite(text, changes):
    for old, new in changes.items():
        text = text.replace(old, new)
    return text
