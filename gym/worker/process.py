"""The life of a worker process."""

import os
import select
import signal
import time
from typing import BinaryIO

from .server import Server
from .single import Single

# A scheduler sends these to every process of a job. The run then saves a checkpoint, for which it needs its workers.
LEFT_TO_THE_RUN = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]

# How long a message is polled for. To wake a core that sleeps takes longer than many an environment's step.
POLLING_SECONDS = 200e-6


def serve(reader: BinaryIO, writer: BinaryIO) -> None:
    """Answers messages until the socket is closed."""
    for number in LEFT_TO_THE_RUN:
        signal.signal(number, lambda *_: None)

    def in_forked_child() -> None:
        for number in LEFT_TO_THE_RUN:
            signal.signal(number, signal.SIG_DFL)
        # While any process has the socket, rlburn cannot see that this one has died.
        reader.close()
        writer.close()

    os.register_at_fork(after_in_child=in_forked_child)
    server = Server(Single)
    while message := receive(reader):
        reply = server.answer(message)
        writer.write(len(reply).to_bytes(8, "little") + reply)
        writer.flush()
    server.close()


def receive(reader: BinaryIO) -> bytes:
    """The next message, which is empty once the socket is closed."""
    deadline = time.perf_counter() + POLLING_SECONDS
    while not select.select([reader], [], [], 0)[0] and time.perf_counter() < deadline:
        os.sched_yield()
    return reader.read(int.from_bytes(reader.read(8), "little"))
