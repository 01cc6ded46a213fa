"""A child process of `pool`. It reads a job from each line of its input, and makes one attempt at that job's run.

Its argument, the results folder, only tells it from others in a list of processes.
"""

import logging
import os
import signal
import sys
import threading
from queue import SimpleQueue

from launchers.execution.jobs import Job
from launchers.execution.worker import attempt_or_exit, output_path, stop_requests


def main() -> None:
    lines: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_until_parent_ends, args=(os.dup(0), lines), daemon=True).start()
    replies = os.dup(1)
    # All else that is printed goes to the run's folder, and these few warnings to whoever started the sweep.
    logging.getLogger("wsd").addHandler(logging.StreamHandler(os.fdopen(os.dup(2), "w")))
    with stop_requests(signal.SIGTERM, signal.SIGUSR2) as should_stop:
        while True:
            job = Job.model_validate_json(lines.get())
            with output_path(job.claimed()[0][1].folder).open("ab") as output:
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(output.fileno(), stream.fileno())
            attempt_or_exit(job, should_stop)
            if job.site.in_group or should_stop():
                return
            os.write(replies, b"\n")


def _read_until_parent_ends(pipe: int, lines: SimpleQueue[bytes]) -> None:
    """The claim is the parent's, so no child may outlive it. Its end closes the pipe, even after SIGKILL."""
    for line in os.fdopen(pipe, "rb"):
        lines.put(line)
    os._exit(1)


if __name__ == "__main__":
    main()
