# SPDX-License-Identifier: BSD-3-Clause
"""For pip: the Python package with librte_umsg compiled into it, which needs no DPDK."""

import re
from glob import glob
from pathlib import Path

from setuptools import Extension, setup

VERSION = re.findall(r"\bversion: '(.+?)'", Path("meson.build").read_text())[0]
FOLDERS = ("python/binding", "lib/umsg", "lib/channel")
# It serves programs that were linked against that release, by a version of a symbol.
SHARED_LIBRARY_ONLY = "lib/umsg/release_0_1.c"


def files(pattern: str) -> list[str]:
    return sorted(file for folder in FOLDERS for file in glob(f"{folder}/{pattern}"))


setup(
    version=VERSION,
    options={"build": {"build_base": "build-python"}},
    ext_modules=[Extension(
        "umsg._umsg",
        sources=[file for file in files("*.c") if file != SHARED_LIBRARY_ONLY],
        depends=files("*.h"),
        include_dirs=["lib", "lib/umsg"],
        define_macros=[("_GNU_SOURCE", "1"), ("UMSG_VERSION", f'"{VERSION}"')],
        extra_compile_args=["-std=c11", "-fno-strict-aliasing", "-fvisibility=hidden"],
        libraries=["bsd", "m"])])
