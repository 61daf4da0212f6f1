"""What the command says, and how it ends when it is disturbed."""
import fcntl
import os
import resource
import signal
import subprocess
import sys
import termios
import time

import synth
from command import CommandCase, Terminal, wait_until
from harness import TIMEOUT


class Words(CommandCase):
    def test_the_summary(self):
        self.recording(missing=10)
        result = self.spconvert("-o", "it's.pb", "-o", "a.pftrace", "--no-warn", "missing-binary")
        self.assertEqual(result.out, "")
        lines = result.err.splitlines()
        self.assertRegex(lines[0], r"^Wrote it's\.pb \([\d.]+ \w+\), a\.pftrace \([\d.]+ \w+\)$")
        self.assertEqual(lines[1:], [
            "  100 samples of cpu-clock over 99.0 ms; stacks as recorded, 95.0% of frames named",
            r"  View it with: go tool pprof -http=localhost: 'it'\''s.pb'",
            "  Open a.pftrace at https://ui.perfetto.dev"])

    def test_the_summary_claims_no_event_that_the_format_leaves_out(self):
        recording = synth.Recording(synth.Event(), synth.sched_switch())
        recording.sample(7, synth.MS, [synth.USER, 0x1010])
        recording.sched_switch(7, 2 * synth.MS, [synth.USER, 0x1020])
        recording.write(self.dir / "perf.data")
        self.assertIn("cpu-clock and 1 of other events", self.spconvert("-f", "folded,pprof").err)
        for name in "folded", "stackpulse":
            self.assertIn("cpu-clock (not the 1 of other events", self.spconvert("-f", name).err)

    def test_losses_are_not_set_against_a_filtered_count(self):
        self.recording(lost=2)
        self.assertIn("lost while recording, beside 100 samples kept;", self.spconvert().err)
        self.assertIn("lost while recording;", self.spconvert("--time", "+0.09,").err)

    def test_a_sole_output_could_have_been_opened(self):
        self.assertTrue(self.spconvert(self.recording()).err.endswith(", or add --open\n"))

    def test_places_for_names_need_resymbolize_on_a_spool(self):
        self.spconvert(self.recording(), "-o", "a.spool")
        self.assertIn("add --resymbolize", self.spconvert("a.spool", "--debug-dir", ".").err)
        self.assertNotIn("resymbolize", self.spconvert("a.spool").err)

    def test_a_mistyped_folder_is_pointed_out(self):
        self.recording()
        result = self.spconvert("--info", "--symfs", "rot", "--debug-dir", ".", "--strict")
        self.assertRegex(result.err, r"\Aspconvert: rot: there is no such folder, .*--symfs.*\n\Z")

    def test_warnings_come_once_for_several_outputs(self):
        self.recording(lost=2)
        result = self.spconvert("-f", "perfetto,firefox,pprof")
        self.assertEqual(result.err.count("spconvert: perf.data: 2 records were lost"), 1)

    def test_info(self):
        self.recording(samples=2000, missing=400, lost=5)
        before = self.files()
        text = self.spconvert("--info").out
        self.assertEqual(self.files(), before)
        lines = [" ".join(line.split()) for line in text.splitlines()]
        for line in ["Command perf record -g ./app", "Duration 2.00 s", "Lost 5 records",
                     "2,000 2.00 s cpu-clock (main)", "2,000 4242 4242 app",
                     "20.0% /nowhere/libgone.so"]:
            self.assertIn(line, lines)
        self.assertRegex(text, r"Machine +\w+, Linux .*, x86_64")
        table = lines[lines.index("Hottest functions, by their own cpu-clock") + 1:]
        self.assertEqual(table[:4], ["self total name",
                                     "60.0% 60.0% hot ([jit])",
                                     "20.0% 20.0% cold ([jit])",
                                     "20.0% 20.0% libgone.so+0x10 (libgone.so)"])

    def test_info_lists_the_largest(self):
        self.recording(stacks=[[f"f{i}"] * 2 for i in range(23) for _ in range(i + 1)])
        for options, count in ((), 20), (("--top", "3"), 3), (("--top", "0"), 23):
            rows = self.spconvert("--info", *options).out.split("Hottest")[1].splitlines()[2:]
            self.assertEqual([row.split()[2] for row in rows], [f"f{22 - i}" for i in range(count)])

    def test_info_blames_off_cpu_time_on_the_code_that_waited(self):
        kernel = 0xffffffff81000000
        recording = synth.Recording(synth.Event().having("context_switch"), synth.sched_switch())
        recording.kernel(kernel, 0x1000)
        recording.mmap(7, 0x1000, 0x1000, "/nowhere/app")
        recording.sample(7, synth.MS, [synth.USER, 0x1010])
        recording.sched_switch(7, 2 * synth.MS, [synth.KERNEL, kernel + 8, synth.USER, 0x1020])
        recording.switch(7, 2 * synth.MS + 1, out=True)
        recording.switch(7, 9 * synth.MS, out=False)
        recording.write(self.dir / "perf.data")
        self.assertRegex(self.spconvert("--info", "--event", "off-cpu").out,
                         r"off-cpu\n.*\n +100% +100%  app\+0x20  \(app, waits in .*\)\n")

    def test_bad_inputs_get_one_message(self):
        (self.dir / "empty.data").touch()
        for name in "missing.data", "empty.data":
            result = self.spconvert(name, status=1)
            self.assertRegex(result.err, rf"\Aspconvert: {name}: [^\n]+\n\Z")
            self.assertEqual(result.err.count(name), 1)
        self.assertEqual(self.files(), {"empty.data"})


class Progress(CommandCase):
    def convert_slowly(self, *arguments, **options):
        """Holds back most of the input for longer than the bar waits."""
        data = self.recording(samples=3000, pipe=True).read_bytes()
        process = self.start("-", "-o", "a.folded", "--jit-dir", ".", *arguments,
                             stdin=subprocess.PIPE, **options)
        feed(process, data[:1000])
        time.sleep(1.1)
        _, errors = process.communicate(data[1000:], timeout=TIMEOUT)
        self.assertEqual(process.returncode, 0)
        return errors

    def test_a_terminal_gets_a_bar_which_is_erased(self):
        self.env["TERM"] = "xterm"
        with Terminal(columns=40) as terminal:
            self.convert_slowly(stderr=terminal.fd)
        first, *bars, rest = terminal.text.split("\r\x1b[K")
        self.assertEqual(first, "")
        self.assertRegex(bars[0], r"^\[[#.]{30}\] ")
        self.assertLess(max(map(len, bars)), 40)
        self.assertTrue(rest.startswith("Wrote a.folded"))

    def test_quiet_gets_none(self):
        self.env["TERM"] = "xterm"
        with Terminal() as terminal:
            self.convert_slowly("-q", stderr=terminal.fd)
        self.assertEqual(terminal.text, "")

    def test_a_log_gets_none(self):
        self.assertTrue(self.convert_slowly().startswith(b"Wrote a.folded"))


def feed(process, data):
    """Returns once the process has read the data."""
    process.stdin.write(data)
    process.stdin.flush()
    wait_until(lambda: not int.from_bytes(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4)),
                                          sys.byteorder))


class Disturbances(CommandCase):
    def test_an_interrupt_ends_a_wait_for_input(self):
        data = self.recording(pipe=True).read_bytes()
        (self.dir / "a.folded").write_text("old")
        before = self.files()
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            process = self.start("-", "-o", "a.folded", "--report", "r.json", stdin=subprocess.PIPE,
                                 preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
            feed(process, data[:1000])
            process.send_signal(number)
            self.assertEqual(process.wait(TIMEOUT), -number)
            self.assertEqual(process.stderr.read(), b"")
        self.assertEqual((self.files(), self.read("a.folded")), (before, b"old"))

    def test_an_ignored_hangup_stays_ignored(self):
        data = self.recording(pipe=True).read_bytes()
        process = self.start("-", stdin=subprocess.PIPE,
                             preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
        feed(process, data[:1000])
        process.send_signal(signal.SIGHUP)
        process.communicate(data[1000:], timeout=TIMEOUT)
        self.assertEqual(process.returncode, 0)

    def test_an_interrupted_batch_leaves_whole_files_only(self):
        self.spconvert(self.recording(samples=30000), "-o", "0.spool")
        for i in range(1, 30):
            os.link(self.dir / "0.spool", self.dir / f"{i}.spool")
        self.spconvert("0.spool", "-o", "whole.json.gz")
        os.mkfifo(self.dir / "never.spool")
        process = self.start(*(f"{i}.spool" for i in range(30)), "never.spool", "-d", "out",
                             "-f", "firefox", "-j", "4")
        wait_until((self.dir / "out/0.json.gz").exists)
        process.terminate()
        process.terminate()
        self.assertEqual(process.wait(TIMEOUT), -signal.SIGTERM)
        self.assertNotIn(b"spconvert:", process.stderr.read())
        for name in self.files("out"):
            self.assertEqual(self.read(f"out/{name}"), self.read("whole.json.gz"), name)

    def test_a_closed_pipe_ends_quietly(self):
        self.recording()
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for arguments in ["-o - -o after.folded", "--info", "--help", "--info --report -"]:
            result = self.spconvert(*arguments.split(), stdout=writer, status=-signal.SIGPIPE)
            self.assertEqual(result.err, "")
        self.assertIn("after.folded", self.files())

    def test_a_pipe_that_does_not_block_is_waited_for(self):
        self.recording()
        for arguments in ["-o", "-"], ["--info", "--report", "-"]:
            reader, writer = os.pipe()
            os.set_blocking(writer, False)
            filled = os.write(writer, bytes(1 << 20))
            process = self.start(*arguments, stdout=writer)
            os.close(writer)
            time.sleep(0.3)
            with open(reader, "rb") as stream:
                self.assertEqual(stream.read()[filled:], self.spconvert(*arguments).stdout)
            self.assertEqual(process.wait(TIMEOUT), 0)

    def test_a_full_standard_output_is_an_error(self):
        self.recording()
        with open("/dev/full", "wb") as full:
            for arguments in ["-o -", "--info", "--version", "-q --report -"]:
                self.assertRegex(self.spconvert(*arguments.split(), stdout=full, status=1).err,
                                 r"\Aspconvert: standard output: .*No space left[^\n]*\n\Z")

    def test_a_file_size_limit_spares_the_old_files(self):
        self.recording()
        for name in "a.json", "report.json":
            (self.dir / name).write_text("old")
        before = self.files()
        result = self.spconvert(
            "-o", "a.json", "--report", "report.json", status=1,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)))
        self.assertEqual(result.err.count("File too large"), 2)
        self.assertEqual((self.files(), self.read("a.json"), self.read("report.json")),
                         (before, b"old", b"old"))

    def test_messages_do_not_land_in_a_file_when_standard_error_is_closed(self):
        self.recording(lost=1)
        self.spconvert("-o", "a.stackpulse")
        self.spconvert("-v", "-o", "b.stackpulse", preexec_fn=lambda: os.closerange(0, 3))
        self.assertEqual(self.read("b.stackpulse"), self.read("a.stackpulse"))
