# SPDX-License-Identifier: BSD-3-Clause
"""usage: tally.py REPORTS STAGE=STATUS...

Add up the stages of devtools/test.sh. A stage's report in REPORTS is STAGE.xml from pytest, or
STAGE.json from meson, whose JUnit output shows a timeout as a pass. With neither, it is one test.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

MESON_OUTCOMES = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def count(report: Path, succeeded: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    junit, meson = report.with_suffix(".xml"), report.with_suffix(".json")
    if junit.exists():
        counts.update(map(outcome, ElementTree.parse(junit).iter("testcase")))
    elif meson.exists():
        counts.update(MESON_OUTCOMES.get(json.loads(line)["result"], "failed")
                      for line in meson.read_text().splitlines())
    elif succeeded:
        counts["passed"] = 1
    if not succeeded:
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main(reports: str, *stages: str) -> int:
    total: Counter[str] = Counter()
    for stage in stages:
        name, status = stage.split("=")
        total += count(Path(reports, name), status == "0")
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
