"""Takes a server's address and process id, and probes it ten times a second until standard input closes.

Each line holds the milliseconds of `/health` on a new connection, and the server's resident bytes.
"""

import select
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection

import psutil

address, server = sys.argv[1], psutil.Process(int(sys.argv[2]))
while not select.select([sys.stdin], [], [], 0.1)[0]:
    started, delay = time.perf_counter(), float("inf")
    with suppress(OSError), closing(HTTPConnection(address, timeout=10)) as connection:
        connection.request("GET", "/health")
        reply = connection.getresponse()
        if reply.read() and reply.status == 200:
            delay = 1000 * (time.perf_counter() - started)
    print(delay, server.memory_info().rss)
