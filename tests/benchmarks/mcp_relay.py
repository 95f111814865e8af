#!/usr/bin/env python3
"""What an MCP relay holds in memory after a handshake and a search, with a daemon and without.

.venv/bin/python tests/benchmarks/mcp_relay.py [--history DIR]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import bench
import psutil
from bench import MIB, report

_CLIENT = {"name": "benchmark", "version": "1"}
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": _CLIENT}
_SEARCH = {"name": "search", "arguments": {"query": "test error", "project": "all"}}
_MESSAGES = (
    {"id": 1, "method": "initialize", "params": _HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/call", "params": _SEARCH},
)


def relay_memory() -> int:
    """Resident bytes, inside `bench.scratch`. A daemon that the relay starts is left running."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([bench.BIN / "recalletta-mcp"], cwd=Path.home(), **pipes) as relay:
        for message in _MESSAGES:
            relay.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
            relay.stdin.flush()
            if "id" in message:
                answer = json.loads(relay.stdout.readline())
                if "error" in answer or answer["result"].get("isError"):
                    sys.exit(f"{message['method']} failed: {answer}")
        return psutil.Process(relay.pid).memory_info().rss


def main() -> None:
    with bench.scratch(bench.parser(__doc__, sessions=100).parse_args()):
        bench.measure("recalletta", "import")
        try:
            began = time.perf_counter()
            report("Relay memory", f"{relay_memory() / MIB:.1f} MiB", "under 15 MiB")
            report("That, from no daemon", f"{time.perf_counter() - began:.1f} s")
            os.environ["RECALLETTA_NO_DAEMON"] = "1"
            report("Running the server itself", f"{relay_memory() / MIB:.0f} MiB")
        finally:
            bench.measure("recalletta", "daemon", "stop")


if __name__ == "__main__":
    main()
