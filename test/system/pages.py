# SPDX-License-Identifier: BSD-3-Clause
"""The commands and programs on a page of the manual, and a shell to type them into.

    a block that is     holds
    indented            commands, one a line; "# on HOST" says where those below it run
    fenced as console   commands after the prompt "HOST$ ", each with all that it prints
    fenced as c, python a program, saved under the last `file.name` in the paragraph before it
    fenced as text      a picture

Any other block is an error, so that none can go untested.
"""

import itertools
import re
import subprocess
from dataclasses import dataclass

from harness import SOURCE, wait_until

BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$|(?<=\n\n)((?: {4}[^\n]*\n)+)", re.M | re.S)
PROMPTED = re.compile(r"^(\w+)\$ (.*)\n((?:(?!\w+\$ ).*\n)*)", re.M)
SUFFIXES = {"c": "c", "python": "py"}

ADDRESS = r"\d+\.\d+\.\d+\.\d+"
# Times, versions, process ids and free ports differ from run to run.
VARYING = r"\d+(?:\.\d+)+|\d{4,}"
# A node writes its log to the terminal that started it, at moments of its own.
# The rest is said by a machine with no hugepages and no kernel modules.
NOISE = r"(?m)^(net_umsg: node |\w+: too few hugepages|lspci: Unable to load libkmod).*\n"


@dataclass
class Program:
    name: str
    text: str


@dataclass
class Command:
    host: str | None
    line: str
    shown: str | None = None  # what the page says that it prints, with "..." for any text

    def prints(self, output):
        pieces = re.split(rf"(\s*\.\.\.\s*|\s+|{ADDRESS}|{VARYING})", self.shown.strip())
        return re.fullmatch("".join(map(pattern_for, pieces)), re.sub(NOISE, "", output).strip(),
                            re.S)


def pattern_for(piece):
    if piece.strip() == "...":
        return ".*"
    if piece.isspace():
        return r"\s+"
    if re.fullmatch(VARYING, piece) and not re.fullmatch(ADDRESS, piece):
        return r"[\d.]+"
    return re.escape(piece)


def section(page, heading=None):
    """The text of a page, or of what stands under one of its headings."""
    text = (SOURCE / page).read_text()
    if heading is None:
        return text
    level, rest = re.search(rf"^(#+) {re.escape(heading)}\n(.*)", text, re.M | re.S).groups()
    return "\n" + re.split(rf"(?m)^#{{2,{max(len(level), 2)}}} ", rest)[0]


def steps(text):
    """Each Program and Command in that text, in order."""
    for block in BLOCK.finditer(text):
        language, fenced, indented = block.groups()
        if indented:
            host = None
            for line in map(str.strip, indented.splitlines()):
                if place := re.match(r"# on ([\w.]+)", line):
                    host = place[1]
                else:
                    yield Command(host, re.sub(r" +# .*", "", line))
        elif language == "console":
            assert PROMPTED.match(fenced), f"no prompt before {fenced}"
            yield from (Command(*found) for found in PROMPTED.findall(fenced))
        elif language != "text":
            assert language in SUFFIXES, f"no test can run {block[0]}"
            before = text[:block.start()].rstrip().rpartition("\n\n")[2]
            names = re.findall(rf"`(\w+\.{SUFFIXES[language]})`", before)
            assert names, f"no file is named for {block[0]}"
            yield Program(names[-1], fenced)


class Shell:
    """One terminal, which keeps its folder, variables and jobs. `options` are Process's."""

    def __init__(self, lab, **options):
        self.process = lab.start("bash", "-o", "pipefail", stdin=subprocess.PIPE,
                                 stderr=subprocess.STDOUT, **options)
        self.marks = itertools.count()

    def output_after(self, mark):
        text = self.process.stdout.partition(f"<{mark}>\n")[2]
        return re.sub(rf"</{mark} \d+>\n", "", text)

    def type(self, line):
        """Returns the mark before its output, and its status."""
        mark = next(self.marks)
        self.process.tell(f'echo "<{mark}>"; {{ {line}\n}} </dev/null; echo "</{mark} $?>"')
        return mark, int(self.process.expect(rf"</{mark} (\d+)>\n", timeout=150)[1])

    def run(self, line):
        mark, status = self.type(line)
        assert status == 0, f"{line}: status {status}\n{self.output_after(mark)}"
        return self.output_after(mark)

    def follow(self, step):
        """Do as the page says, and return what was printed."""
        if isinstance(step, Program):
            return self.run(f"cat >{step.name} <<'END'\n{step.text}END")
        in_background = step.line.endswith("&")
        # A job starts late, so that a page which does not wait for it always fails.
        line = f"sleep 0.3 && exec env {step.line}" if in_background else step.line
        if step.shown is None:
            return self.run(line)
        if line.startswith("umsg stat"):  # its figures can lag behind the last command
            wait_until(lambda: step.prints(self.output_after(self.type(line)[0])), step.shown)
        mark, status = self.type(line)
        if in_background:
            wait_until(lambda: step.prints(self.output_after(mark)), f"the output of {line}")
        output = self.output_after(mark)
        assert step.prints(output), f"{line} printed\n{output}and the page has\n{step.shown}"
        # A command may fail only where the page shows its complaint.
        assert status == 0 or step.shown.strip(". \n"), f"{line}: status {status}\n{output}"
        return output
