"""The life of a worker process."""

import os
import signal
from typing import BinaryIO

from .server import Server
from .single import Single

# A scheduler sends these to every process of a job. The run then saves a checkpoint, for which it needs its workers.
LEFT_TO_THE_RUN = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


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
    while length := reader.read(8):
        reply = server.answer(reader.read(int.from_bytes(length, "little")))
        writer.write(len(reply).to_bytes(8, "little") + reply)
        writer.flush()
    server.close()
