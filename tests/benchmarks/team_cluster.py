"""Two service processes on one PostgreSQL, behind one address, and what they cost."""

import asyncio
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

import psutil

from tests.support.postgres import Postgres
from tests.support.service import Service

_SETTINGS = ("shared_buffers=512MB", "max_wal_size=2GB")  # and fsync, as by default


class Cluster:
    def __init__(self, folder, running: ExitStack):
        self._folder, self._running = folder, running
        self._spent = Counter()  # the CPU seconds of processes that have ended
        self._numbers = count()
        self.postgres = running.enter_context(Postgres(_SETTINGS))
        self.database = self.postgres.create_database()
        self.services = []
        self.add_service()
        self.add_service()
        self.url = running.enter_context(_balancer(self.services))

    def add_service(self):
        service = Service(self._folder / f"service{next(self._numbers)}", database=self.database)
        self.services.append(self._running.enter_context(service))

    def kill_service(self):
        """It leaves the balancer as it dies; the requests that it holds are cut off."""
        service = self.services.pop()
        self._spent["service"] += _cpu_seconds(service.pid)
        service.kill()

    def crash_postgres(self):
        self._spent["PostgreSQL"] += _cpu_seconds(self.postgres.pid)
        self.postgres.crash()

    def cpu_seconds(self):
        services = sum(_cpu_seconds(service.pid) for service in self.services)
        return self._spent + Counter(service=services, PostgreSQL=_cpu_seconds(self.postgres.pid))

    def largest_service(self):
        return max(psutil.Process(service.pid).memory_info().rss for service in self.services)


def _cpu_seconds(pid):
    """With all its children, living or not."""
    total, parent = 0.0, psutil.Process(pid)
    for process in (parent, *parent.children()):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


@contextmanager
def _balancer(services):
    """Gives each new connection to the next of `services`."""
    turns = count()

    async def pump(reader, writer):
        try:
            while data := await reader.read(2**18):
                writer.write(data)
                await writer.drain()
        finally:
            writer.close()

    async def relay(reader, writer):
        port = int(services[next(turns) % len(services)].url.rpartition(":")[2])
        with suppress(OSError):
            upstream = await asyncio.open_connection("127.0.0.1", port)
            ways = pump(reader, upstream[1]), pump(upstream[0], writer)
            await asyncio.gather(*ways, return_exceptions=True)
        writer.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(server.close)
