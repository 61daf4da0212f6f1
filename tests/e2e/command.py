"""What the tests of the command share. Their recordings need no compiler, binary or perf."""
import fcntl
import os
import struct
import subprocess
import termios
import threading
import time

import synth
from harness import SPCONVERT, TIMEOUT, Case

PID = 4242
CODE, LIBRARY = 0x10000, 0x900000


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {condition}")
        time.sleep(0.002)


class Terminal:
    """A pseudo-terminal. Afterwards, `text` is what was written to `fd`."""

    def __init__(self, columns=80):
        self.screen, self.fd = os.openpty()
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.reader = threading.Thread(target=self.read)
        self.text = ""

    def read(self):
        try:
            while data := os.read(self.screen, 4096):
                self.text += data.decode()
        except OSError:  # How Linux says that the other side is closed.
            pass

    def __enter__(self):
        self.reader.start()
        return self

    def __exit__(self, *_):
        os.close(self.fd)
        self.reader.join()
        os.close(self.screen)


class CommandCase(Case):
    def recording(self, name="perf.data", samples=100, missing=0, lost=0, stacks=None, pipe=False):
        """Writes a recording, a sample each millisecond, and beside it the perf map that names it.

        The first `missing` samples are in a library that does not exist. Of the others, three in
        four are in `hot`. `stacks` replaces them all, each a list of names from the root.
        """
        stacks = stacks or [["main", None if i < missing else "hot" if i % 4 else "cold"]
                            for i in range(samples)]
        names = sorted({frame for stack in stacks for frame in stack if frame})
        starts = {None: LIBRARY, **{frame: CODE + 0x100 * i for i, frame in enumerate(names)}}
        recording = synth.Recording()
        recording.comm(PID, "app")
        recording.mmap(PID, CODE, 0x10000, "//anon")
        recording.mmap(PID, LIBRARY, 0x1000, "/nowhere/libgone.so")
        for i, stack in enumerate(stacks):
            recording.sample(PID, (1000 + i) * synth.MS,
                             [synth.USER] + [starts[frame] + 0x10 for frame in reversed(stack)])
        if lost:
            recording.lost(1001 * synth.MS, lost)
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(recording.as_pipe() if pipe else recording.as_file())
        path.with_name(f"perf-{PID}.map").write_text(
            "".join(f"{starts[frame]:x} 100 {frame}\n" for frame in names))
        return path

    def files(self, folder=""):
        """The files under a folder, hidden ones too, by their paths from there."""
        top = self.dir / folder
        return {os.path.relpath(os.path.join(parent, name), top)
                for parent, _, names in os.walk(top) for name in names}

    def read(self, name):
        return (self.dir / name).read_bytes()

    def refusal(self, *arguments, **options):
        """Checks for status 2, one message and no new file. Returns the message."""
        before = self.files()
        result = self.spconvert(*arguments, status=2, **options)
        self.assertRegex(result.err, r"\Aspconvert: [^\n]+\n\Z")
        self.assertEqual((result.out, self.files()), ("", before))
        return result.err[len("spconvert: "):-1]

    def start(self, *arguments, **options):
        """Starts the command, which is killed if it outlives the test."""
        options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, **options}
        process = subprocess.Popen([SPCONVERT, *arguments], cwd=self.dir, env=self.env, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process
