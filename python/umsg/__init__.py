# SPDX-License-Identifier: BSD-3-Clause
"""Reliable messages between applications, through a umsg node.

    with umsg.Endpoint() as ep:
        answer = ep.call("10.0.0.2:7000", b"question", timeout=1.0)

umsg.aio has the same for asyncio.
"""

import importlib
import json
from typing import TYPE_CHECKING, Any

from . import _umsg
from ._umsg import Endpoint, Message, PeerEvent, resolve

__all__ = ["Endpoint", "Message", "PeerEvent", "resolve", "stat"]
__version__ = _umsg.__version__


def stat(node: str | None = None) -> dict[str, Any]:
    """Return a node's statistics, as `umsg stat --json` prints them."""
    statistics: dict[str, Any] = json.loads(_umsg.stat_json(node))
    return statistics


if TYPE_CHECKING:
    from . import aio as aio  # noqa: F401
else:
    def __getattr__(name):
        # On first use, since asyncio takes longer to import than all the rest.
        if name == "aio":
            return importlib.import_module(".aio", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
