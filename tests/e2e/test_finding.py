"""Which file is taken for a recorded binary, and what is said when there is none."""
import contextlib
import functools
import http.server
import mmap
import os
import platform
import resource
import shutil
import socket
import struct
import subprocess
import threading
import time
import unittest
from pathlib import Path

from harness import need
from naming import CHAIN, UNWIND, NamingCase, names_in
from synth import IN_USER, MS, USER, Recording, padded
from viewers import Pprof

A_FILE_TIME_STEP = 0.05


@functools.cache
def ids_at_the_end():
    """The options under which mappings have inodes. Newer perf gives them build ids instead."""
    usage = subprocess.run([need("perf"), "record", "-h"], capture_output=True, text=True)
    return ("--no-buildid-mmap",) if "buildid-mmap" in usage.stdout + usage.stderr else ()


def without_ids():
    return (*ids_at_the_end(), "-B", "-N")


def need_inode_proof(path):
    """On overlayfs and btrfs, stat() gives another device than the kernel records."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ):
        line = next(line for line in Path("/proc/self/maps").read_text().splitlines()
                    if line.endswith(str(path)))
    device, kind = path.stat().st_dev, subprocess.check_output(["stat", "-fc%T", path], text=True)
    if line.split()[3] != f"{os.major(device):02x}:{os.minor(device):02x}" or "overlay" in kind:
        raise unittest.SkipTest("this file system's inodes cannot be compared with recorded ones")


class ByBuildId(NamingCase):
    def test_a_rebuilt_binary_is_found_in_the_cache(self):
        recording = self.profile(*ids_at_the_end(), self.build())
        self.build("-Dleaf=other")
        self.assert_full_detail(recording)
        self.assertEqual(self.binary("/spin", recording)["match"], "build_id")

    def test_a_rebuilt_binary_is_never_used(self):
        recorded = self.build_id(self.build())
        recording = self.profile("-N", *UNWIND, "./spin")
        rebuilt = self.build_id(self.build("-Dleaf=other"))
        self.assert_nameless(recording)
        self.assertRegex(self.warnings(recording)["mismatched-binary"],
                         f"/spin .*% of samples.*stacks short.*{rebuilt}.*{recorded}.*--symfs")
        entry = self.binary("/spin", recording)
        self.assertEqual((entry["match"], entry["file"]), ("mismatch", None))

    def record_replacing(self, then):
        """perf reads build ids as it ends, so it lists the second program's for both."""
        shutil.copy(self.build(), self.dir / "first")
        self.build("-Dleaf=other", name="second")
        need_inode_proof(self.dir / "spin")
        script = "cp first new; mv new spin; ./spin; cp second new; mv new spin; "
        return self.profile(*ids_at_the_end(), "sh", "-c", script + then)

    def test_the_id_of_a_replacement_is_not_taken_for_the_mapped_files(self):
        recording = self.record_replacing("true")
        self.assert_nameless(recording)
        self.assertRegex(self.warnings(recording)["mismatched-binary"], "replaced")
        (self.dir / "kept").mkdir()
        (self.dir / "first").rename(self.dir / "kept" / "spin")
        self.assert_mostly(self.folded(recording, "--debug-dir", "kept"), "leaf")

    def test_a_replacement_is_still_known_after_a_link_to_it_is_made(self):
        recording = self.record_replacing("true")
        if subprocess.check_output(["stat", "-c%W", self.dir / "spin"], text=True).strip() == "0":
            self.skipTest("this file system keeps no creation times")
        time.sleep(A_FILE_TIME_STEP)
        os.link(self.dir / "spin", self.dir / "link")
        self.assert_nameless(recording)

    def test_pprof_does_not_take_names_from_the_replacement_either(self):
        self.spconvert(self.record_replacing("true"), "-o", "x.pb.gz")
        self.assertRegex(Pprof(self, "x.pb.gz").hottest(), r"^spin\+0x")

    def test_of_two_builds_that_ran_from_one_path_only_the_listed_one_is_named(self):
        binaries = self.report(self.record_replacing("./spin"))["binaries"]
        self.assertEqual(sorted(b["match"] for b in binaries if b["path"].endswith("/spin")),
                         ["build_id", "mismatch"])

    def test_the_same_build_installed_again_is_the_recorded_one(self):
        recording = self.profile("-N", self.build())
        time.sleep(A_FILE_TIME_STEP)
        shutil.copy2(self.dir / "spin", self.dir / "again")
        (self.dir / "again").rename(self.dir / "spin")
        self.assert_full_detail(recording)
        self.assertEqual(self.binary("/spin", recording)["match"], "build_id")

    def test_deleted_while_it_ran(self):
        (self.dir / "copies").mkdir()
        shutil.copy(self.build(), self.dir / "copies")
        recording = self.profile("--buildid-mmap", "sh", "-ec",
                                 "cp copies/spin .; exec 3<spin; rm spin; exec /proc/self/fd/3")
        self.assertIn(b"spin (deleted)", recording.read_bytes())
        self.assert_full_detail(recording, "--debug-dir", "copies")

    def test_a_short_id_that_old_perf_padded(self):
        program = self.build("-Wl,--build-id=0x0123456789abcdef")
        placed = self.dir / "debug" / ".build-id" / "01" / "23456789abcdef.debug"
        recording = Recording()
        recording.mmap(10, 0x10000, 0x10000, "/gone/spin")
        recording.features[2] = recording.encode(
            67, struct.pack("<i24s", -1, bytes.fromhex("0123456789abcdef")) + padded("/gone/spin"),
            IN_USER)
        recording.sample(10, MS, [USER, 0x10010])
        placed.parent.mkdir(parents=True)
        program.rename(placed)
        recording.write(self.dir / "perf.data")
        entry = self.binary("/spin", "perf.data", "--debug-dir", "debug")
        self.assertEqual((entry["match"], entry["file"]),
                         ("build_id", str(placed.relative_to(self.dir))))

    def test_a_cut_binary_or_a_fifo(self):
        program = self.build()
        recording = self.profile("-N", program)
        program.write_bytes(program.read_bytes()[:5000])
        self.assert_nameless(recording)
        self.assertEqual(self.warning_codes(recording), {"broken-binary"})
        program.unlink()
        os.mkfifo(program)
        self.assertEqual(self.warning_codes(recording), {"missing-binary"})


class Moved(NamingCase):
    def record_and_move(self, folder, *options):
        (self.dir / "bin").mkdir()
        program = self.build(name="bin/spin")
        recording = self.profile(*options, *UNWIND, program)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(program, folder)
        program.unlink()
        return recording

    def test_missing_lists_where_it_was_sought(self):
        recording = self.record_and_move(self.dir / "nowhere", "-N")
        entry = self.binary("/spin", recording, "--symfs", "root", "--debug-dir", "debug")
        self.assertEqual(entry["match"], "missing")
        identity = entry["build_id"]
        self.assertLessEqual({f"root{self.dir}/bin/spin", f"{self.dir}/bin/spin", "debug/spin",
                              f"{self.dir}/.debug/.build-id/{identity[:2]}/{identity[2:]}/elf"},
                             set(entry["searched"]))
        self.assertIn("missing-binary", self.warnings(recording))

    def test_symfs(self):
        recording = self.record_and_move(self.dir / f"root{self.dir}/bin", "-N")
        self.assert_mostly(self.folded(recording, "--symfs", "root"), *CHAIN)

    def test_debug_dir(self):
        recording = self.record_and_move(self.dir / "files", "-N")
        self.assert_mostly(self.folded(recording, "--debug-dir", "files"), *CHAIN)

    def test_beside_the_recording(self):
        self.assert_mostly(self.folded(self.record_and_move(self.dir, "-N")), *CHAIN)

    def test_perf_archive(self):
        recording = self.record_and_move(self.dir / "nowhere", *ids_at_the_end())
        need("bzip2")
        if self.run_program("perf", "archive", recording, status=None).returncode:
            self.skipTest("`perf archive` does not work here")
        shutil.rmtree(self.dir / ".debug")
        (self.dir / "unpacked").mkdir()
        self.run_program(need("tar"), "xf", "perf.data.tar.bz2", "-C", "unpacked")
        for option in "--buildid-dir", "--debug-dir":
            self.assert_mostly(self.folded(recording, option, "unpacked"), *CHAIN)

    def test_a_copy_without_a_build_id_is_unverified(self):
        recording = self.record_and_move(self.dir / f"root{self.dir}/bin", *without_ids())
        self.assertEqual(self.binary("/spin", recording, "--symfs", "root")["match"], "unverified")


class WithoutBuildIds(NamingCase):
    def record_by_inode(self):
        need_inode_proof(self.build())
        recording = self.profile(*without_ids(), self.dir / "spin")
        self.assertEqual(self.binary("/spin", recording)["match"], "inode")
        return recording

    def test_by_inode(self):
        self.assert_full_detail(self.record_by_inode())

    def test_replaced(self):
        recording = self.record_by_inode()
        self.build("-Dleaf=other", name="new").rename(self.dir / "spin")
        self.assert_nameless(recording)
        self.assert_nameless(recording, "--debug-dir", self.dir)
        self.assertRegex(self.warnings(recording)["mismatched-binary"], "replaced")

    def test_a_namesake_beside_the_recording_is_not_a_replacement(self):
        recording = self.record_by_inode()
        (self.dir / "elsewhere").mkdir()
        self.build("-Dleaf=other", name="elsewhere/spin")
        recording = recording.rename(self.dir / "elsewhere" / "perf.data")
        (self.dir / "spin").unlink()
        self.assert_nameless(recording)
        self.assertEqual(self.binary("/spin", recording)["match"], "missing")

    def test_overwritten_in_place_gets_a_warning_that_changes_no_output(self):
        recording = self.record_by_inode()
        spool = self.spconvert(recording, "-f", "spool", "-o", "-").stdout
        os.utime(recording, (0, 0))
        self.assertRegex(self.warnings(recording)["unverified-binary"], "has changed since")
        self.assertEqual(self.spconvert(recording, "-f", "spool", "-o", "-").stdout, spool)

    def test_rebuilt_into_the_same_inode_number(self):
        recording = self.record_by_inode()
        self.build("-Dleaf=other")
        self.assert_nameless(recording)


class WithoutProof(NamingCase):
    """These recordings have neither a build id nor this machine's device."""

    def judge(self, *options, extra_size=0, host="elsewhere", inode=None):
        """Returns how the program is matched, and the warnings."""
        offset = self.code_segment(self.build("-Wl,-z,separate-code"))[0]
        recording = Recording(arch=platform.machine())
        recording.features[3] = recording.string(host)
        recording.mmap(10, 0x400000, 0x1000 + extra_size, f"{self.dir}/spin", offset=offset,
                       inode=inode or (self.dir / "spin").stat().st_ino)
        recording.sample(10, MS, [USER, 0x400100])
        path = recording.write(self.dir / "perf.data")
        return self.binary("/spin", path, *options)["match"], self.warning_codes(path, *options)

    def test_another_machines_file_at_the_recorded_path_gets_a_warning(self):
        self.assertEqual(self.judge(), ("unverified", {"unverified-binary"}))

    def test_so_does_this_machines_when_a_container_mapped_another(self):
        self.assertEqual(self.judge(host=platform.node(), inode=1),
                         ("unverified", {"unverified-binary"}))

    def test_the_mapped_inode_number_needs_none(self):
        self.assertEqual(self.judge(host=platform.node()), ("unverified", set()))

    def test_a_file_that_the_user_points_at_needs_none(self):
        self.assertEqual(self.judge("--symfs", "/"), ("unverified", set()))

    def test_one_that_cannot_have_been_mapped_so_is_not_used(self):
        for options in (), ("--symfs", "/"):
            self.assertEqual(self.judge(*options, extra_size=0x2000),
                             ("mismatch", {"mismatched-binary"}))


class Batches(NamingCase):
    def test_inputs_that_share_a_path_keep_their_own_binaries(self):
        for name in "one", "two":
            self.profile(*ids_at_the_end(), self.build(f"-Dleaf={name}"), name=f"{name}.data")
        self.spconvert("one.data", "two.data", "-f", "folded", "-d", "out")
        for name in "one", "two":
            alone = self.spconvert(f"{name}.data", "-f", "folded", "-o", "-").out
            self.assertEqual((self.dir / "out" / f"{name}.folded").read_text(), alone)
            self.assertIn(f";{name};mix ", alone)

    def test_more_binaries_than_descriptors(self):
        program = self.compile("imports.c", "-fno-builtin", "-DMILLISECONDS=5")
        for i in range(60):
            shutil.copy(program, self.dir / f"copy{i}")
        recording = self.profile("-N", *UNWIND, "sh", "-c", "for p in copy*; do ./$p; done")
        report = self.report(recording, "-j", "2", preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (24, 24)))
        matches = [b["match"] for b in report["binaries"] if "/copy" in b["path"]]
        self.assertGreater(len(matches), 40)
        self.assertLessEqual(set(matches), {"build_id", "inode", "unverified"})
        self.assertNotIn("broken-binary", {warning["code"] for warning in report["warnings"]})


class Namesakes(NamingCase):
    def test_a_copy_wins_over_another_file_at_the_recorded_path(self):
        (self.dir / "copies").mkdir()
        copy, namesake = self.build(name="copies/spin"), self.build("-Dleaf=host")
        offset = self.code_segment(copy)[0] & -0x1000
        recording = Recording()
        recording.mmap(10, 0x10000 + offset, 0x1000, str(namesake), offset=offset, inode=1)
        recording.sample(10, MS, [USER, 0x10000 + self.address_of("leaf", copy)])
        path = recording.write(self.dir / "perf.data")
        (self.dir / "other").mkdir()
        self.build("-static", name="other/spin")
        doubted = "host", {"unverified-binary"}
        for folder, name, codes in ("copies", "leaf", set()), (".", *doubted), ("other", *doubted):
            options = "--debug-dir", folder, "--symbols", "names"
            self.assertEqual(names_in(self.folded(path, *options)), {name})
            self.assertEqual(self.warning_codes(path, *options), codes)


class Debuginfod(NamingCase):
    def setUp(self):
        super().setUp()
        if "debuginfod" not in self.spconvert("--version").out:
            self.skipTest("spconvert was built without debuginfod")
        self.served = self.dir / "served"
        self.program = self.build()
        self.identity = self.build_id(self.program)
        self.split_off_debug_file(self.program, self.served / "debuginfo")
        self.recording = self.profile("-N", *UNWIND, self.program)
        self.program.rename(self.served / "executable")
        self.env.update(DEBUGINFOD_CACHE_PATH=str(self.dir / "downloads"), no_proxy="127.0.0.1")

    def closes_descriptors_twice(self):
        """libdebuginfod 0.188 does, and the second time it may be another thread's."""
        version = self.run_program(need("pkg-config"), "--modversion", "libdebuginfod", status=None)
        return version.out.strip() == "0.188"

    def check(self, url):
        self.env["DEBUGINFOD_URLS"] = url
        self.assert_nameless(self.recording)
        self.assertFalse((self.dir / "downloads").exists())
        options = ["--debuginfod"] + ["-j1"] * self.closes_descriptors_twice()
        self.assert_mostly(self.folded(self.recording, *options), *CHAIN)
        self.assert_full_detail(self.recording, *options)

    def test_file_url(self):
        (self.dir / "site" / "buildid").mkdir(parents=True)
        self.served.rename(self.dir / "site" / "buildid" / self.identity)
        self.check(f"file://{self.dir}/site")

    def serve(self, answer):
        """Returns the URL of a server that sends the file that `answer` gives for a path."""
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                file = answer(self.path)
                body = file.read_bytes() if file else b""
                self.send_response(200 if file else 404)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def test_http(self):
        files = {f"/buildid/{self.identity}/{file.name}": file for file in self.served.iterdir()}
        self.check(self.serve(files.get))

    def test_one_download_does_not_hold_up_another(self):
        if self.closes_descriptors_twice():
            self.skipTest("libdebuginfod 0.188 is not safe beside other threads")
        recording, files = Recording(), {}
        for pid, name in enumerate(("one", "two"), 10):
            program = self.build(f"-Dleaf={name}", name=f"served/{name}")
            identity = self.build_id(program)
            files[f"/buildid/{identity}/executable"] = program
            recording.mmap(pid, 0x10000, 0x10000, f"/gone/{name}", build_id=bytes.fromhex(identity))
            recording.sample(pid, MS, [USER, 0x10000 + self.address_of(name, program)])
        both_asked = threading.Barrier(2, timeout=60)

        def answer(path):
            if path in files:
                both_asked.wait()
            return files.get(path)

        self.env["DEBUGINFOD_URLS"] = self.serve(answer)
        stacks = self.folded(recording.write(self.dir / "two.data"), "--debuginfod", "-j2",
                             "--symbols", "names")
        self.assertEqual({stack[-1] for stack in stacks}, {"one", "two"})

    def test_a_server_that_never_answers_is_asked_for_one_file(self):
        with socket.create_server(("127.0.0.1", 0), backlog=64) as server:
            self.env.update(DEBUGINFOD_URLS=f"http://127.0.0.1:{server.getsockname()[1]}",
                            DEBUGINFOD_TIMEOUT="1")
            errors = self.spconvert(self.recording, "--debuginfod", "-j1", "--info").err
            server.setblocking(False)
            requests = set()
            with contextlib.suppress(BlockingIOError):
                while True:
                    with server.accept()[0] as connection:
                        requests.update(connection.recv(4096).splitlines()[:1])
        self.assertEqual((len(requests), errors.count("debuginfod-unreachable")), (1, 1), errors)

    def test_no_server_is_named(self):
        self.assertIn("DEBUGINFOD_URLS", self.spconvert(self.recording, "--debuginfod").err)
