# SPDX-License-Identifier: BSD-3-Clause
"""The manual as text: its links lead somewhere, and it quotes what the programs say."""

import re

import pytest

from harness import SOURCE
from pages import Command, section, steps

PAGES = sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md")])
# The first column of a table with such a heading holds parts of messages.
QUOTING_TABLE = r"(?m)^\| (?:text|the line has) \|.*\n.*\n((?:\|.*\n)+)"


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose(page))}


def links(page):
    """The file and the anchor of each link within the tree."""
    for path, anchor in re.findall(r"\]\((?!\w+://)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_links_resolve():
    broken = [f"{page.relative_to(SOURCE)}: {target.name}#{anchor}"
              for page in PAGES for target, anchor in links(page)
              if not target.exists() or anchor and anchor not in anchors(target)]
    assert not broken, "\n".join(broken)


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(SOURCE / "README.md")}
    assert [page for page in SOURCE.glob("docs/**/*.md") if page not in listed] == []


def test_troubleshooting_quotes_real_messages():
    code = "".join(file.read_text() for folder in ("app", "drivers", "lib/umsg")
                   for file in SOURCE.glob(f"{folder}/**/*.[ch]"))
    code = re.sub(r'"[\s\\]+"', "", code)
    rows = "".join(re.findall(QUOTING_TABLE, section("docs/troubleshooting.md")))
    quotes = re.findall(r"(?m)^\| `(.*?)` \|", rows)
    assert len(quotes) == rows.count("\n") > 0
    assert [quote for quote in quotes
            if not re.search(r"%\w+".join(map(re.escape, quote.split("..."))), code)] == []


@pytest.mark.parametrize("block", ["```sh\nls\n```", "```\nls\n```", "```console\nls\n```",
                                   "```c\nint x;\n```"])
def test_a_block_that_cannot_be_run_is_an_error(block):
    with pytest.raises(AssertionError):
        list(steps(f"Some words.\n\n{block}\n"))


def test_only_what_varies_may_differ_from_the_page():
    command = Command("alpha", "", "call 2 to 10.0.0.1:59549 took 1.5 us ... end\n")
    assert command.prints("call 2  to 10.0.0.1:61000 took 20.0 us\nand so on\nend\n")
    for other in ("call 3 to 10.0.0.1:59549 took 1.5 us end",
                  "call 2 to 10.0.0.1:59549 took 1.5 us",
                  "call 2 to 10.0.0.2:59549 took 1.5 us end"):
        assert not command.prints(other)
