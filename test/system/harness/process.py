# SPDX-License-Identifier: BSD-3-Clause
"""Child processes, with their output in files and a limit on every wait."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

# Seconds. Generous, since only a failing test waits this long.
LIMIT = 60
REST = 0.3  # seconds
CPUS = sorted(os.sched_getaffinity(0))
NOBODY = (65534, 65534)  # as a `user`


def wait_until(condition, what, timeout=LIMIT):
    """Return the first true result of condition(), or fail naming `what`."""
    deadline = time.monotonic() + timeout
    pause = 0.001
    while True:
        # Judged before the look, or a stall of this process after it would count as a failure.
        in_time = time.monotonic() < deadline
        if result := condition():
            return result
        assert in_time, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)


class Process:
    """A command in its own process group, killed when the thread that started it ends.

    `host` is the Host to run on, `user` is (uid, gid, further gids...), and `env` adds variables.
    Other options go to Popen: stdin=subprocess.PIPE allows tell().
    """

    def __init__(self, argv, log, host=None, user=None, env=None, **options):
        self.argv = [str(word) for word in argv]
        self.stdout_path, self.stderr_path = Path(f"{log}.out"), Path(f"{log}.err")
        prefix = (host.prefix if host else []) + ["setpriv", "--pdeathsig=KILL"]
        if user:
            groups = ",".join(map(str, user[1:]))
            prefix += [f"--reuid={user[0]}", f"--regid={user[1]}", f"--groups={groups}"]
        env = os.environ | {name: str(value) for name, value in (env or {}).items()}
        with open(self.stdout_path, "wb") as stdout, open(self.stderr_path, "wb") as stderr:
            options = dict(stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr) | options
            self.popen = subprocess.Popen(prefix + self.argv, env=env, process_group=0,
                                          **options)
        self.pid = self.popen.pid

    def __str__(self):
        return shlex.join([Path(self.argv[0]).name, *self.argv[1:]])

    @property
    def stdout(self):
        return self.stdout_path.read_text(errors="replace")

    @property
    def stderr(self):
        return self.stderr_path.read_text(errors="replace")

    @property
    def status(self):
        """The exit status, minus the signal's number if one killed it, or None while it runs."""
        return self.popen.poll()

    def tail(self):
        stdout = "".join(c if c.isprintable() or c == "\n" else "." for c in self.stdout[-1000:])
        return f"status {self.status}\n{stdout}{self.stderr[-3000:]}"

    def json(self):
        """The last line of stdout, parsed."""
        return json.loads(self.stdout.splitlines()[-1])

    def tell(self, line):
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def expect(self, pattern, stream="stdout", timeout=LIMIT):
        """Wait until "stdout" or "stderr" matches a regular expression, and return the match."""
        def match():
            ended = self.status is not None
            found = re.search(pattern, getattr(self, stream), re.MULTILINE)
            assert found or not ended, f"{self} ended without {pattern!r}: {self.tail()}"
            return found
        return wait_until(match, f"{pattern!r} from {self}", timeout)

    def wait(self, status=0, timeout=LIMIT):
        """Wait for the end, which must have this status unless it is None."""
        wait_until(lambda: self.status is not None, f"the end of {self}", timeout)
        assert status in (None, self.status), f"{self}: {self.tail()}"
        return self

    def signal(self, number):
        self.popen.send_signal(number)

    def stop(self, status=0):
        self.signal(signal.SIGTERM)
        return self.wait(status)

    def kill(self):
        """SIGKILL it and its children."""
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()
        for pipe in filter(None, (self.popen.stdin, self.popen.stdout, self.popen.stderr)):
            with contextlib.suppress(BrokenPipeError):
                pipe.close()

    def pause(self):
        """SIGSTOP it. Its other threads run on until one has been scheduled to take the signal."""
        self.signal(signal.SIGSTOP)
        wait_until(self.stopped, f"{self} to stop")

    def resume(self):
        self.signal(signal.SIGCONT)

    def stopped(self):
        return "State:\tT" in Path(f"/proc/{self.pid}/status").read_text()

    def descriptors(self):
        """The count once it has settled: a daemon closes its end some time after a client does."""
        counts = []
        while len(counts) < 10 or (len(set(counts[-10:])) > 1 and len(counts) < 100):
            counts.append(len(os.listdir(f"/proc/{self.pid}/fd")))
            time.sleep(0.01)
        return counts[-1]

    def memory(self, kinds="VmRSS|HugetlbPages"):
        """Resident bytes, as /proc/PID/status counts them. "RssAnon" leaves channels out."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * sum(map(int, re.findall(rf"(?:{kinds}):\s*(\d+)", status)))

    def cpu_seconds(self):
        tasks = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def wait_for_rest(self):
        """Wait until it uses under a tenth of a core, and not just for want of one."""
        def rests():
            before = self.cpu_seconds()
            time.sleep(REST)
            threads = Path(f"/proc/{self.pid}/task").glob("*/status")
            return (self.cpu_seconds() - before < REST / 10 and
                    all("State:\tS" in thread.read_text() for thread in threads))

        wait_until(rests, f"{self} to rest")
