"""Kernel frames get the recorded kernel's names or none."""
import gzip
import lzma
import os
import re
import threading

from harness import need, need_corpus, need_perf, share
from naming import NO_BUILD_IDS, NamingCase, line_of, named, names_in
from synth import IN_KERNEL, KERNEL, MS, Recording

TEXT, MODULE, SIZE = 0xffffffff81000000, 0xffffffffc0100000, 0x3010
BUILD_ID = bytes(range(1, 21))


def table(text=TEXT, module=MODULE, size=SIZE):
    return (f"{text:016x} T _text\n{text + 0x1000:016x} T alpha\n{text + 0x2000:016x} t beta\n"
            f"{text + size:016x} T _etext\n{module:016x} t gamma\t[snd_toy]\n")


class Synthetic(NamingCase):
    def write(self, *addresses, start=TEXT, size=SIZE, build_id=BUILD_ID):
        recording = Recording()
        recording.kernel(start, size * bool(start), build_id=build_id)
        recording.mmap(-1, MODULE, 0x1000, "/lib/modules/snd-toy.ko.xz", mode=IN_KERNEL)
        recording.ksymbol(MODULE + 0x8000, 0x100, "bpf_prog_1234_filter")
        recording.comm(10, "app")
        for number, address in enumerate(addresses or (TEXT + 0x1010, TEXT + 0x2010), 1):
            recording.sample(10, number * MS, [KERNEL, address])
        return recording.write(self.dir / "perf.data")

    def names(self, text, *arguments):
        (self.dir / "kallsyms").write_bytes(text.encode())
        return names_in(self.folded("perf.data", "--kallsyms", "kallsyms", *arguments))

    def assert_unnamed(self, names, code, *arguments):
        self.assertEqual(named(names), set())
        self.assertIn(code, self.warnings("perf.data", *arguments))

    def test_another_machines_kernel_has_no_names(self):
        self.write()
        self.assert_unnamed(names_in(self.folded("perf.data")), "missing-kernel-symbols")
        arguments = "--kallsyms", "/proc/kallsyms"
        self.assertEqual(named(names_in(self.folded("perf.data", *arguments))), set())

    def test_another_boot_is_relocated(self):
        self.write()
        self.assertEqual(self.names(table(TEXT + 0x2600000)), {"alpha", "beta"})

    def test_a_table_of_another_size_is_refused(self):
        self.write()
        self.assert_unnamed(self.names(table(size=SIZE + 0x40)), "missing-kernel-symbols",
                            "--kallsyms", "kallsyms")
        entry = self.binary("]", "perf.data", "--kallsyms", "kallsyms")
        self.assertEqual(entry["match"], "mismatch")

    def test_a_table_of_zeros(self):
        self.write()
        self.assert_unnamed(self.names(re.sub(r"(?m)^\w+", "0" * 16, table())),
                            "kernel-addresses-hidden", "--kallsyms", "kallsyms")

    def test_a_recording_that_hides_the_address(self):
        self.write(start=0)
        self.assert_unnamed(names_in(self.folded("perf.data")), "kernel-addresses-hidden")
        self.assertEqual(self.names(table()), {"alpha", "beta"})

    def test_untidy_tables_read_alike(self):
        self.write(TEXT + 0x1010, MODULE + 0x10)
        for text in (table().replace("\n", "\r\n"), table().replace("\n", "\n\n"), table()[:-1],
                     re.sub(r"(?m)^f", "0xf", table()), table() + "ffffffffc01"):
            self.assertEqual(self.names(text), {"alpha", "gamma"})

    def test_the_build_id_cache(self):
        self.write()
        folder = self.dir / ".debug" / "[kernel.kallsyms]" / BUILD_ID.hex()
        folder.mkdir(parents=True)
        (folder / "kallsyms").write_text(table(TEXT + 0x200000))
        self.assertEqual(names_in(self.folded("perf.data")), {"alpha", "beta"})
        self.assertEqual(self.binary("]", "perf.data")["match"], "build_id")

    def test_a_module_that_is_loaded_while_a_pipe_is_recorded(self):
        def write_table(text):
            """Like /proc/kallsyms, it changes without a new size or time."""
            (self.dir / "kallsyms").write_text(text.ljust(1000))
            os.utime(self.dir / "kallsyms", (1000, 1000))

        recording = Recording()
        recording.kernel(TEXT, SIZE)
        recording.comm(10, "app")
        for number in range(1, 200_000):
            recording.sample(10, number * MS, [KERNEL, TEXT + 0x1010])
            if number % 1000 == 0:
                recording.round()
        early = recording.as_pipe()
        recording.mmap(-1, MODULE, 0x1000, "[snd_toy]", time=200_000 * MS, mode=IN_KERNEL)
        recording.sample(10, 200_001 * MS, [KERNEL, MODULE + 0x10])
        write_table(table(module=MODULE + 0x100000))
        reader, writer = os.pipe()

        def feed():
            with open(writer, "wb") as pipe:
                pipe.write(early)
                pipe.flush()
                write_table(table())
                pipe.write(recording.as_pipe()[len(early):])
        threading.Thread(target=feed, daemon=True).start()
        with open(reader, "rb") as pipe:
            stacks = self.folded("-", "-j2", "--kallsyms", "kallsyms", stdin=pipe)
        self.assertEqual(named(names_in(stacks)), {"alpha", "gamma"})

    def test_a_module_that_has_moved_has_no_names(self):
        self.write(MODULE + 0x10)
        self.assertEqual(self.names(table()), {"gamma"})
        self.assert_unnamed(self.names(table(module=MODULE - 0x1000)), "missing-kernel-symbols",
                            "--kallsyms", "kallsyms")

    def build_module(self):
        module = self.compile("spin.c", "-c", "-fno-reorder-functions", name="spin.o")
        self.run_program(need("ld"), "-r", f"--build-id=0x{BUILD_ID.hex()}", module, "-o", "toy.ko")
        return (self.dir / "toy.ko").read_bytes()

    def names_in_module(self, path):
        recording = Recording()
        recording.mmap(-1, MODULE, 0x1000, str(path), mode=IN_KERNEL, build_id=BUILD_ID)
        recording.sample(10, MS, [KERNEL, MODULE + self.address_of("outer", "toy.ko") + 1])
        return names_in(self.folded(recording.write(self.dir / "perf.data")))

    def test_a_module_file(self):
        self.build_module()
        self.assertEqual(self.names_in_module("/lib/toy.ko"), {"outer"})

    def check_compressed_module(self, suffix, packed):
        path = self.dir / f"toy.ko.{suffix}"
        path.write_bytes(packed)
        self.assertEqual(self.names_in_module(path), {"outer"})
        path.write_bytes(packed[:-20])
        self.assertEqual(named(self.names_in_module(path)), set())
        self.assertIn("missing-kernel-symbols", self.warnings("perf.data"))

    def test_a_module_compressed_with_xz(self):
        if "lzma" not in self.spconvert("--version").out:
            self.skipTest("spconvert was built without liblzma")
        self.check_compressed_module("xz", lzma.compress(self.build_module(), preset=0))

    def test_a_module_compressed_with_gzip(self):
        self.check_compressed_module("gz", gzip.compress(self.build_module()))

    def test_a_module_compressed_with_zstd(self):
        packed = self.run_program(need("zstd"), input=self.build_module()).stdout
        self.check_compressed_module("zst", packed)

    def chains_of(self, text, *chains):
        recording = Recording()
        recording.kernel(TEXT, SIZE, build_id=BUILD_ID)
        recording.mmap(-1, MODULE, 0x1000, "/lib/modules/snd-toy.ko.xz", mode=IN_KERNEL)
        for number, chain in enumerate(chains, 1):
            recording.sample(10, number * MS, [KERNEL, *chain])
        (self.dir / "kallsyms").write_text(table() + text)
        stacks = self.folded(recording.write(self.dir / "perf.data"), "--kallsyms", "kallsyms")
        return {stack[1:] for stack in stacks}

    def test_an_interrupt_at_a_functions_first_byte(self):
        for entry in "asm_sysvec_apic_timer_interrupt", "el1h_64_irq":
            text = f"{TEXT + 0x2800:x} T {entry}\n{MODULE + 0x80:x} t delta\t[snd_toy]\n"
            self.assertEqual(self.chains_of(text, (TEXT + 0x2810, TEXT + 0x2000, TEXT + 0x1010),
                                            (TEXT + 0x2810, MODULE + 0x80), (TEXT + 0x1fff,)),
                             {("alpha", "beta", entry), ("delta", entry), ("alpha",)})

    def test_a_call_that_ends_a_function_is_no_interrupt(self):
        text = f"{TEXT + 0x2800:x} T do_exit\n"
        self.assertEqual(self.chains_of(text, (TEXT + 0x2810, TEXT + 0x2000)),
                         {("alpha", "do_exit")})

    def test_the_padding_before_a_function_calls_nothing(self):
        text = f"{TEXT + 0x1ff0:x} t __pfx_beta\n"
        self.assertEqual(self.chains_of(text, (TEXT + 0x1010, TEXT + 0x2000)), {("beta", "alpha")})

    def test_boot_code_lies_past_the_mapping(self):
        boot = TEXT + 0x2700000
        self.write(boot + 0x10, boot - 0x10, boot + 0x110)
        names = self.names(table() + f"{TEXT + 0x1800000:x} D jiffies\n{boot:x} T start_kernel\n"
                           f"{boot + 0x100:x} T _einittext\n")
        self.assertEqual((named(names), len(names)), ({"start_kernel"}, 3))

    def test_a_bpf_program(self):
        self.write(MODULE + 0x8010)
        self.assertEqual(names_in(self.folded("perf.data")), {"bpf_prog_1234_filter"})

    def test_vmlinux_is_relocated_and_gives_lines(self):
        link = "-no-pie", "-Wl,--defsym=_text=__executable_start"
        vmlinux = self.build(*link, f"-Wl,--build-id=0x{BUILD_ID.hex()}", name="image")
        self.write(TEXT + self.address_of("leaf", vmlinux) - self.address_of("_text", vmlinux))
        self.assertEqual(names_in(self.folded("perf.data", "--vmlinux", vmlinux)), {"leaf"})
        (chain,) = self.chains(None, "perf.data", "--vmlinux", vmlinux).values()
        self.assertEqual(self.start_lines("perf.data", "--vmlinux", vmlinux)["leaf"],
                         line_of("uint64_t leaf(uint64_t x)"))
        vmlinux.rename(self.dir / "vmlinux")
        self.assertEqual(names_in(self.folded("perf.data")), {"leaf"})
        other = self.build(*link, name="other")
        self.assert_unnamed(names_in(self.folded("perf.data", "--vmlinux", other)),
                            "missing-kernel-symbols", "--vmlinux", other)


class ThisMachine(NamingCase):
    def check(self, recording, match):
        stacks = self.folded(recording)
        self.assertGreater(share(stacks, lambda stack: any("sys_read" in n for n in stack)), 0.2)
        self.assertEqual(self.binary("[kernel.kallsyms]", recording)["match"], match)
        self.assertNotIn("missing-kernel-symbols", self.warnings(recording))

    def record_reading(self, *options):
        need_perf("-e", "cpu-clock:k")
        with open("/proc/kallsyms") as symbols:
            if not any(int(line.split()[0], 16) for line in symbols):
                self.skipTest("this user cannot see the kernel's addresses")
        return self.record("-g", *options, "dd", "if=/dev/zero", "of=/dev/null", "bs=1M",
                           "count=3000")

    def test_by_build_id(self):
        if not os.path.exists("/sys/kernel/notes"):
            self.skipTest("the kernel does not tell its build id")
        self.check(self.record_reading("-N"), "build_id")

    def test_without_a_build_id(self):
        self.check(self.record_reading(*NO_BUILD_IDS), "unverified")


class OtherMachines(NamingCase):
    """Each sampled kernel function is the one that the recording machine's perf named."""

    def check(self, folder, name, kallsyms):
        folder = need_corpus() / folder
        arguments = folder / f"{name}.data", "--kallsyms", folder / kallsyms
        script = gzip.decompress((folder / f"{name}.perf-script.txt.gz").read_bytes()).decode()
        # perf looks up a return address itself, which may be the next function's first byte.
        expected = set(re.findall(r" (\w+)\+0x(?!0 )\w+ \(\[(?!vdso)", script))
        report = self.report(*arguments)
        self.assertEqual([w for w in report["warnings"] if "kernel" in w["code"]], [])
        found = set()
        for event in report["events"]:
            if event["samples"]:
                found |= names_in(self.folded(*arguments, "--event", event["name"]))
        self.assertEqual([name for name in found if re.match(r"\[.*\+0x", name)
                          and "vdso" not in name], [])
        addresses = {line.split()[2]: line.split()[0]
                     for line in (folder / kallsyms).read_text().splitlines()}
        self.assertGreater(len(expected), 10)
        self.assertLessEqual({addresses[name] for name in expected}, set(map(addresses.get, found)))

    def test_aarch64_without_text_and_with_a_module(self):
        self.check("cross", "aarch64-system", "aarch64.kallsyms")

    def test_s390x(self):
        self.check("cross", "s390x-file", "s390x.kallsyms")

    def test_newer_perf(self):
        self.check("perf-new", "pipe-sched", "kallsyms")

    def test_the_table_of_another_architecture_names_nothing(self):
        folder = need_corpus()
        warnings = self.warnings(folder / "cross" / "s390x-file.data",
                                 "--kallsyms", folder / "perf-new" / "kallsyms")
        self.assertIn("missing-kernel-symbols", warnings)
