"""How outputs reach the disk: whole or not at all, compressed by suffix, and always the same."""
import gzip
import os
import resource
import stat
import threading
import unittest
import zlib

from harness import Case
from scenes import busy_scene

SUFFIXES = [".pftrace", ".json.gz", ".pb.gz", ".folded"]


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


class OutputFiles(Case):
    def setUp(self):
        super().setUp()
        busy_scene(300).write(self.dir / "perf.data")

    def convert(self, name, *arguments):
        self.spconvert(*arguments, "-o", name)
        return (self.dir / name).read_bytes()

    def listing(self):
        return sorted(path.name for path in self.dir.iterdir())

    def test_compression_follows_the_suffix(self):
        for plain, *others in [(".pftrace", ".pftrace.gz", ".perfetto-trace.gz"),
                               (".perfetto-trace", ".pftrace.gz"), (".json", ".json.gz"),
                               (".pb", ".pb.gz", ".pprof"), (".folded", ".folded.gz")]:
            for packed in others:
                self.assertEqual(gzip.decompress(self.convert("x" + packed)),
                                 self.convert("x" + plain))

    def test_other_names_are_compressed_like_the_default_suffix(self):
        self.assertEqual(self.convert("a.out", "-f", "firefox"), self.convert("x.json.gz"))
        self.assertEqual(self.convert("b.out", "-f", "folded"), self.convert("x.folded"))
        self.assertEqual(self.convert("c.gz", "-f", "folded"), self.convert("x.folded.gz"))
        self.assertEqual(self.spconvert("-f", "pprof", "-o", "-").stdout, self.convert("x.pb.gz"))

    def test_same_bytes_for_any_jobs_and_through_a_spool(self):
        busy_scene(40000).write(self.dir / "perf.data")
        self.convert("x.spool")
        for suffix in [*SUFFIXES, ".pftrace.gz"]:
            direct = self.convert("x" + suffix, "-j", "1")
            self.assertTrue(self.convert("y" + suffix, "-j", "5") == direct, suffix)
            self.assertTrue(self.convert("z" + suffix, "x.spool") == direct, suffix)

    def test_gzip_is_one_member_without_a_time(self):
        busy_scene(40000).write(self.dir / "perf.data")
        packed = self.convert("x.json.gz", "-j", "4")
        member = zlib.decompressobj(wbits=31)
        self.assertTrue(member.decompress(packed) == self.convert("x.json"))
        self.assertEqual((member.eof, member.unused_data, packed[4:8]), (True, b"", bytes(4)))

    def test_a_full_disk_spares_the_existing_file(self):
        for suffix in [*SUFFIXES, ".spool"]:
            target = self.dir / ("x" + suffix)
            target.write_text("precious")
            before = self.listing()
            for name in target.name, "new" + suffix:
                result = self.spconvert("-o", name, status=1, preexec_fn=limit_file_size)
                self.assertIn(f"{name}: cannot write: File too large", result.err)
            self.assertEqual((target.read_text(), self.listing()), ("precious", before))

    def test_a_full_device_is_an_error(self):
        if not os.access("/dev/full", os.W_OK):
            raise unittest.SkipTest("there is no /dev/full")
        for name in "perfetto", "firefox", "pprof", "folded":
            result = self.spconvert("-f", name, "-o", "/dev/full", status=1)
            self.assertIn("/dev/full: cannot write: No space left on device", result.err)

    def test_a_replaced_file_keeps_its_mode_and_a_new_one_heeds_the_umask(self):
        old = self.dir / "old.folded"
        old.touch()
        old.chmod(0o604)
        self.spconvert("-o", "old.folded", "-o", "new.folded", umask=0o027)
        self.assertEqual([stat.S_IMODE((self.dir / name).stat().st_mode)
                          for name in ("old.folded", "new.folded")], [0o604, 0o640])
        self.assertEqual(self.listing(), ["new.folded", "old.folded", "perf.data"])

    def test_a_read_only_file_is_not_replaced(self):
        if os.geteuid() == 0:
            raise unittest.SkipTest("root may write any file")
        (self.dir / "x.folded").touch(0o444)
        self.assertIn("Permission denied", self.spconvert("-o", "x.folded", status=1).err)

    def test_links_are_followed_even_to_nothing(self):
        (self.dir / "sub").mkdir()
        (self.dir / "x.folded").symlink_to("sub/link")
        (self.dir / "sub" / "link").symlink_to("target")
        for _ in "created", "replaced":
            self.assertEqual(self.convert("x.folded"), (self.dir / "sub" / "target").read_bytes())
            self.assertTrue((self.dir / "x.folded").is_symlink())

    def test_a_path_that_cannot_be_a_file_is_explained(self):
        (self.dir / "loop.folded").symlink_to("loop.folded")
        for name, reason in [("loop.folded", "symbolic links"),
                             ("absent/x.folded", "No such file")]:
            self.assertRegex(self.spconvert("-o", name, status=1).err, f"{name}: .*{reason}")

    def test_a_fifo_is_written_in_place(self):
        fifo, received = self.dir / "fifo.folded", []
        os.mkfifo(fifo)
        reader = threading.Thread(target=lambda: received.append(fifo.read_bytes()), daemon=True)
        reader.start()
        self.spconvert("-o", fifo)
        reader.join()
        self.assertEqual(received, [self.convert("x.folded")])
        self.assertTrue(fifo.is_fifo())

    def test_dev_stdout_adds_to_a_redirected_file(self):
        log = self.dir / "log"
        log.write_bytes(b"before\n")
        with log.open("ab") as stream:
            self.spconvert("-f", "folded", "-o", "/dev/stdout", stdout=stream)
        self.assertEqual(log.read_bytes(), b"before\n" + self.convert("x.folded"))
