# SPDX-License-Identifier: BSD-3-Clause
"""Where the built files are. $UMSG_BUILD names another build folder."""

import os
import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
VERSION = re.search(r"\bversion: '(.+?)'", (SOURCE / "meson.build").read_text())[1]
BUILD = Path(os.environ.get("UMSG_BUILD", SOURCE / "build")).resolve()
LIBRARY = BUILD / "lib/umsg/librte_umsg.so"
DRIVER = BUILD / "drivers/net/umsg/librte_net_umsg.so"
NIC_MODEL = BUILD / "test/nic/libtest_nic.so"


def library(build):
    return build / LIBRARY.relative_to(BUILD)


def driver(build):
    return build / DRIVER.relative_to(BUILD)


def program(name, build=BUILD):
    """The path of an app, an example or a test program."""
    for folder in (f"app/{name}", "examples", f"examples/{name}", "test/system",
                   "test/system/fabric", "test/sim"):
        if (build / folder / name).is_file():
            return build / folder / name
    raise FileNotFoundError(f"{name} is not built in {build}: run devtools/build.sh --all")
