"""What the end-to-end tests share: running spconvert, building programs and recording them."""
import collections
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SPCONVERT_BUILD", SOURCE)).resolve()
SPCONVERT = BUILD / "spconvert"
TOOLS = BUILD / "tests" / "tools"
TESTDATA = SOURCE / "testdata"
PROGRAMS = SOURCE / "tests" / "programs"
CORPUS = Path(os.environ.get("SPCONVERT_CORPUS", SOURCE.parent / "shared" / "corpus"))
JOBS = os.environ.get("SPCONVERT_JOBS")
TIMEOUT = 300
RECORDING_TRIES = 5


def need(program):
    """Returns a program's path, or skips the test."""
    path = shutil.which(program)
    if not path:
        raise unittest.SkipTest(f"{program} is not installed")
    return path


def need_working(program, env=None):
    """Like need(), where a version manager's stub may stand in for no program."""
    path = need(program)
    if subprocess.run([path, "-V"], env=env, capture_output=True, timeout=TIMEOUT).returncode:
        raise unittest.SkipTest(f"{program} does not run")
    return path


def need_perf_python():
    """Returns a Python that has -X perf."""
    return need_working("python3.12")


def need_corpus():
    if not CORPUS.is_dir():
        raise unittest.SkipTest("there is no corpus of recordings; SPCONVERT_CORPUS names one")
    return CORPUS


@functools.cache
def why_perf_cannot_record(*options):
    if not shutil.which("perf"):
        return "perf is not installed"
    # Recent kernels can refuse an ordinary user's call chains, though they allow plain samples.
    with tempfile.TemporaryDirectory() as folder:
        probe = subprocess.run(["perf", "record", "-N", "--no-bpf-event", "-o", "probe.data",
                                "-g", *options, "true"],
                               cwd=folder, capture_output=True, timeout=TIMEOUT)
    return f"perf cannot record {' '.join(options)} here" if probe.returncode else None


def need_perf(*options):
    """Skips the test unless `perf record OPTIONS` works."""
    reason = why_perf_cannot_record(*(options or ("-e", "cpu-clock")))
    if reason:
        raise unittest.SkipTest(reason)


def parse_folded(text):
    """Returns the weight of each stack, which is a tuple: thread name, root, ..., leaf."""
    stacks = collections.Counter()
    for line in text.split("\n")[:-1]:
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


def share(stacks, predicate):
    """The part of the weight whose stack satisfies the predicate."""
    return sum(w for stack, w in stacks.items() if predicate(stack)) / sum(stacks.values())


def holds(stack, *names):
    """Whether the names stand in the stack next to each other, in that order."""
    return any(stack[i:i + len(names)] == names for i in range(len(stack)))


Thread = collections.namedtuple(
    "Thread", "pid tid start end on_cpu off_cpu unknown name process_name")
Sample = collections.namedtuple("Sample", "thread time weight cpu mode event unwind module stack")


class Case(unittest.TestCase):
    """Each test works in a new folder, `self.dir`, which is also its HOME."""

    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="spc")
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name).resolve()
        self.env = {**os.environ, "HOME": str(self.dir), "DEBUGINFOD_URLS": ""}

    def run_program(self, *command, status=0, **options):
        """Runs a command, checks its exit status unless that is None, and returns the result."""
        options = {"cwd": self.dir, "env": self.env, "timeout": TIMEOUT,
                   "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run([str(word) for word in command], **options)
        result.out = (result.stdout or b"").decode(errors="replace")
        result.err = (result.stderr or b"").decode(errors="replace")
        if status is not None:
            self.assertEqual(result.returncode, status, f"{command}: {result.err}")
        return result

    def spconvert(self, *arguments, **options):
        # A -j of the test's own comes later, and so wins.
        result = self.run_program(SPCONVERT, *[f"-j{JOBS}"] * bool(JOBS), *arguments, **options)
        self.assertNotRegex(result.err, "Sanitizer|runtime error:")
        return result

    def folded(self, *arguments, **options):
        result = self.spconvert(*arguments, "-f", "folded", "-o", "-", **options)
        return parse_folded(result.stdout.decode())

    def report(self, *arguments, **options):
        """Returns the report's entry for the one input."""
        self.spconvert(*arguments, "--info", "--report", "report.json", **options)
        return json.loads((self.dir / "report.json").read_text())["inputs"][0]

    def warnings(self, *arguments, **options):
        """Returns each warning's message by its code."""
        return {w["code"]: w["message"] for w in self.report(*arguments, **options)["warnings"]}

    def walk(self, path, *options):
        """Returns the threads and the samples, as the library gives them; stacks are root first."""
        threads, samples = [], []
        options = (f"jobs={JOBS}",) * bool(JOBS) + options
        for line in self.run_program(TOOLS / "list_samples", path, *options).out.split("\n")[:-1]:
            kind, *fields = line.split("\t")
            if kind == "thread":
                threads.append(Thread(*map(int, fields[:7]), *fields[7:]))
            else:
                samples.append(Sample(threads[int(fields[0])], *map(int, fields[1:5]), *fields[5:8],
                                      tuple(fields[8:])))
        return threads, samples

    def samples(self, recording, *options):
        """Returns the samples of a path, or of a synth.Recording."""
        if not isinstance(recording, (str, Path)):
            recording = recording.write(self.dir / "synthetic.data")
        return self.walk(recording, *options)[1]

    def totals(self, *arguments, **options):
        """Returns (samples, weight) for each event that has samples."""
        return {event["name"]: (event["samples"], event["weight"])
                for event in self.report(*arguments, **options)["events"] if event["samples"]}

    def compile(self, source, *flags, name=None, compiler="gcc"):
        """Builds a file of tests/programs, and returns the binary's path."""
        binary = self.dir / (name or Path(source).stem)
        self.run_program(need(compiler), "-O2", "-g", "-pthread", PROGRAMS / source, "-o", binary,
                         *flags)
        return binary

    def code_segment(self, binary):
        """Returns the file offset and the address of the first executable segment."""
        headers = self.run_program(need("readelf"), "-lW", binary).out
        found = re.search(r"LOAD +(\w+) (\w+) .* R E ", headers)
        return int(found[1], 16), int(found[2], 16)

    def calls_in(self, binary, function):
        """Returns (target, return address) as file offsets, for an x86 function's direct calls."""
        code = self.run_program(need("objdump"), f"--disassemble={function}", "--no-show-raw-insn",
                                binary).out
        offset, address = self.code_segment(binary)
        shift = offset - address
        return [(int(target, 16) + shift, int(place, 16) + 5 + shift)
                for place, target in re.findall(r"(\w+):\tcallq? +([0-9a-f]+) ", code)]

    def record(self, *arguments, name="perf.data", events=("-e", "cpu-clock", "-F", "999")):
        """Runs `perf record`, and returns the recording's path.

        A busy machine loses records now and then, which no test expects, so it records again.
        """
        need_perf(*events)
        for _ in range(RECORDING_TRIES):
            self.run_program("perf", "record", "--no-bpf-event", "-o", name, *events, *arguments)
            if "LOST" not in self.run_program("perf", "report", "-i", name, "--stats").out:
                break
        return self.dir / name

    def perf_totals(self, recording):
        """Returns perf script's (samples, period sum) for each of perf's event names."""
        script = self.run_program("perf", "script", "-i", recording, "-G", "-F", "event,period")
        totals = {}
        for line in script.out.splitlines():
            period, event = line.split()[:2]
            samples, weight = totals.get(event[:-1], (0, 0))
            totals[event[:-1]] = (samples + 1, weight + int(period))
        return totals
