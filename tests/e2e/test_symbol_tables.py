"""Names from ELF symbol tables, whatever linked the binary."""
import re

from harness import PROGRAMS, need, share
from naming import CHAIN, UNWIND, NamingCase, named, names_in, need_x86_64
from synth import MS, USER, Recording


class Linkers:
    """Tests for a case whose `check` takes the linker's flags."""

    def test_gold(self):
        self.check("-fuse-ld=gold")

    def test_lld(self):
        self.check("-fuse-ld=lld")

    def test_mold(self):
        self.check("-fuse-ld=mold")

    def test_not_pie(self):
        self.check("-no-pie")


class Layouts(Linkers, NamingCase):
    def check(self, *flags):
        recording = self.profile(*UNWIND, self.build(*flags))
        self.assert_mostly(self.folded(recording), *CHAIN)
        self.assert_full_detail(recording)

    def test_bfd(self):
        self.check("-fuse-ld=bfd")

    def test_static(self):
        self.check("-static")

    def test_static_pie(self):
        self.check("-static-pie")

    def test_large_pages(self):
        self.check("-fuse-ld=lld", "-Wl,-z,max-page-size=0x10000")

    def test_base_is_not_zero(self):
        self.check("-fuse-ld=lld", "-pie", "-Wl,--image-base=0x12340000")

    def test_two_executable_segments(self):
        self.check("-DFAR", "-Wl,--section-start=.far=0x900000")
        segments = self.run_program(need("readelf"), "-lW", "spin").out
        self.assertEqual(len(re.findall(r"LOAD.* R E ", segments)), 2)


class Stubs(NamingCase):
    def check(self, *flags, expected=("labs@plt", "strlen@plt")):
        need_x86_64()
        program = self.build("-fno-builtin", *flags, source="imports.c", name="imports")
        recording = self.record(program, events=("-e", "cpu-clock:u", "-F", "9999"))
        stacks = self.folded(recording)
        stubs = {name for name in names_in(stacks) if "plt" in name}
        stubs -= {".plt", "clock@plt", "__cxa_finalize@plt"}
        own = {chain[0].name for chain in self.chains("imports", recording).values()}
        if "-static" not in flags:
            self.assertLessEqual(stubs & own, set(expected))
        self.assertLess(share(stacks, lambda stack: stack[-1].startswith("imports+")), 0.005)
        # Whether a timer ever fires inside a stub is up to the processor, so place samples there.
        placed = Recording()
        placed.mmap(10, 0x10000000, 0x1000000, str(program))
        for target, _ in self.calls_in(program, "main"):
            placed.sample(10, 1, [USER, 0x10000000 + target])
        self.assertLessEqual(set(expected), {sample.stack[-1] for sample in self.samples(placed)})

    def test_lazy(self):
        self.check("-Wl,-z,lazy")

    def test_bound_now(self):
        self.check("-Wl,-z,now")

    def test_indirect_branch_tracking(self):
        self.check("-fcf-protection", "-Wl,-z,ibtplt")

    def test_lld(self):
        self.check("-fuse-ld=lld")

    def test_mold(self):
        self.check("-fuse-ld=mold")

    def test_function_chosen_at_start_in_a_static_program(self):
        self.check("-static", expected=("strlen@plt",))


class EveryInstruction(Linkers, NamingCase):
    """A timer may fire anywhere, also in what the linker and the start-up files added."""

    def check(self, *flags):
        need_x86_64()
        program = self.build("-fno-builtin", *flags, source="imports.c", name="imports")
        code = self.run_program(need("objdump"), "-d", "--no-show-raw-insn", program).out
        offset, address = self.code_segment(program)
        shift = 0x10000000 + offset - address
        recording = Recording()
        recording.mmap(10, 0x10000000, 0x1000000, str(program))
        padding = r"nop|xchg +%ax,%ax|int3|cs nop|data16|add +%al,\(%rax\)"
        for place in re.findall(rf"(?m)^ *(\w+):\t(?!{padding})", code):
            recording.sample(10, 1, [USER, shift + int(place, 16)])
        names = {sample.stack[-1] for sample in self.samples(recording)}
        self.assertEqual(names - named(names), set())
        return names

    def test_lazy(self):
        self.assertLessEqual({".plt", "labs@plt", "_init", "main"}, self.check("-Wl,-z,lazy"))
        self.assertIn(".plt", names_in(self.folded("synthetic.data", "--short-names")))

    def test_bound_now(self):
        self.check("-Wl,-z,now")

    def test_indirect_branch_tracking(self):
        self.assertLessEqual({".plt", "labs@plt"}, self.check("-fcf-protection", "-Wl,-z,ibtplt"))


class ForeignStubs(NamingCase):
    """Every instruction of a stub has the name of the function that `caller` reaches by it."""

    def check(self, target, *flags):
        built = self.run_program(need("clang"), f"--target={target}-linux-gnu", "-O1", "-nostdlib",
                                 "-fuse-ld=lld", "-shared", "-fPIC", *flags,
                                 PROGRAMS / "stubs.c", "-o", "stubs", status=None)
        if built.returncode:
            self.skipTest(f"clang and lld cannot build for {target}")
        code = self.run_program(need("llvm-objdump"), "-d", "--no-show-raw-insn", "stubs").out
        caller = code.split("<caller>:")[1].split("\n\n")[0]
        calls = re.findall(r"\t(?:calll|bl)\t0x(\w+) <(?!caller)", caller)
        names = "first", "second", "chosen"
        self.assertEqual(len(calls), len(names), caller)
        offset, address = self.code_segment("stubs")
        recording = Recording(arch=target)
        recording.mmap(10, 0x10000000, 0x100000, "/stubs")
        for name, call in zip(names, calls):
            recording.comm(10, name)
            start = 0x10000000 + int(call, 16) - address + offset
            for into in 0, 4, 12:
                recording.sample(10, 0, [USER, start + into])
        stacks = self.folded(recording.write(self.dir / "perf.data"), "--symfs", ".")
        self.assertEqual(set(stacks), {(name, f"{name}@plt") for name in names})

    def test_i386(self):
        self.check("i386")

    def test_i386_with_indirect_branch_tracking(self):
        self.check("i386", "-fcf-protection")

    def test_aarch64(self):
        self.check("aarch64")

    def test_aarch64_with_branch_protection(self):
        self.check("aarch64", "-mbranch-protection=standard", "-Wl,-z,pac-plt")


class Choices(NamingCase):
    def test_aliases_labels_and_missing_sizes(self):
        need_x86_64()
        stacks = self.folded(self.profile(self.compile("labels.c")))
        hot = {stack[-1] for stack, weight in stacks.items() if weight > sum(stacks.values()) / 10}
        self.assertEqual({re.sub("0x.*", "", name) for name in hot},
                         {"unsized", "crunch", "labels+"})

    def test_trampolines_that_are_returned_to_at_their_first_byte(self):
        need_x86_64()
        program = self.build("-static", "-fno-omit-frame-pointer", source="trampolines.c")
        stacks = self.folded(self.profile("-g", program))
        self.assert_mostly(stacks, "__restore_rt", "on_signal", "work", least=0.2)
        self.assert_mostly(stacks, "__start_context", "in_context", "work", least=0.2)

    def test_a_stripped_function_is_one_frame(self):
        program = self.build()
        start = self.address_of("leaf", program)
        self.objcopy("--strip-all", program)
        recording = self.profile(program)
        self.assert_mostly(self.folded(recording), f"spin+{start:#x}")
        self.assertEqual(self.warning_codes(recording), {"stripped-binary"})

    def test_exported_names_do_not_spread_over_static_functions(self):
        recording = self.profile(*UNWIND, self.build("-rdynamic", "-s"))
        stacks = self.folded(recording)
        self.assert_mostly(stacks, "main", "outer")
        self.assert_nameless(recording)

    def test_a_partial_symbol_table_does_not_hide_the_exported_names(self):
        program = self.build("-rdynamic")
        recording = self.sample_all_over(program, "main", "outer", "leaf")
        self.objcopy("--strip-all", "--keep-symbol=leaf", program)
        self.assertEqual(names_in(self.folded(recording)), {"main", "outer", "leaf"})


class Vdso(NamingCase):
    def names(self, *addresses, **options):
        recording = Recording()
        recording.mmap(10, 0x7f0000000000, 0x4000, "[vdso]", **options)
        for number, address in enumerate(addresses, 1):
            recording.sample(10, number * MS, [USER, 0x7f0000000000 + address])
        recording.write(self.dir / "perf.data")
        return names_in(self.folded("perf.data", "--debug-dir", "files"))

    def test_another_kernels_is_not_taken_for_ours(self):
        self.assertEqual(named(self.names(*range(0, 0x2000, 64))), set())

    def test_a_body_behind_a_jump_has_its_name(self):
        need_x86_64()
        (self.dir / "files").mkdir()
        vdso = self.compile("thunk.c", "-shared", "-nostdlib", "-Wl,--build-id=0x" + "ab" * 20,
                            name="files/vdso")
        body = self.address_of("body", vdso)
        self.objcopy("--strip-all", vdso)
        self.assertEqual(self.names(body + 1, build_id=b"\xab" * 20), {"__vdso_clock_gettime"})


class Levels(NamingCase):
    def test_a_full_spool_exports_each_level_like_a_direct_conversion(self):
        recording = self.profile(*UNWIND, self.build())
        self.spconvert(recording, "-o", "full.spool")
        for level in "names", "none":
            self.assertEqual(self.folded("full.spool", "--symbols", level),
                             self.folded(recording, "--symbols", level))
        self.assert_names_only(recording, "--symbols", "names")
        self.assert_nameless(recording, "--symbols", "none")

    def test_a_spool_needs_no_binaries(self):
        self.spconvert(self.profile("-N", self.build()), "-o", "spin.spool")
        (self.dir / "spin").unlink()
        self.assert_full_detail("spin.spool")

    def test_threads_do_not_change_the_spool(self):
        recording = self.profile(*UNWIND, self.compile("containers.cpp", compiler="g++"))
        for jobs in "1", "5":
            self.spconvert(recording, "-j", jobs, "-o", f"{jobs}.spool")
        self.assertEqual((self.dir / "1.spool").read_bytes(), (self.dir / "5.spool").read_bytes())


class Demangling(NamingCase):
    def setUp(self):
        super().setUp()
        if "libiberty" not in self.spconvert("--version").out:
            self.skipTest("spconvert was built without libiberty")

    def test_cpp_with_a_very_long_name(self):
        recording = self.profile(*UNWIND, self.compile("containers.cpp", compiler="clang++"))
        numbers = ", ".join(map(str, range(300)))
        sequence = f"std::integer_sequence<int, {numbers}>"
        self.assert_mostly(self.folded(recording), f"shop::count_stock<{sequence} >({sequence})",
                           "shop::Scale::weigh(unsigned long) const", least=0.05)
        self.assertIn("_ZNK4shop5Scale5weighEm", names_in(self.folded(recording, "--no-demangle")))

    def check_rust(self, scheme, method):
        self.env["RUSTC_BOOTSTRAP"] = "1"
        self.rustc("words.rs", "-Zunstable-options", f"-Csymbol-mangling-version={scheme}")
        stacks = self.folded(self.profile("./words"))
        self.assert_mostly(stacks, "words::text::scramble", method, least=0.05)
        self.assertEqual([name for name in names_in(stacks) if re.match("_R|_ZN", name)], [])

    def test_rust_legacy(self):
        self.check_rust("legacy", "words::text::Mixer<u64>::stir")

    def test_rust_v0(self):
        self.check_rust("v0", "<words::text::Mixer<u64>>::stir")


class Go(NamingCase):
    def test_names_and_inline_frames(self):
        self.run_program(need("go"), "build", "-o", "stir", PROGRAMS / "stir.go")
        stacks = self.folded(self.profile("-g", "./stir"))
        self.assert_mostly(stacks, "main.stir", "main.mix", least=0.1)
        self.assert_mostly(stacks, "main.stir")

    def test_the_trampoline_of_its_signal_handler(self):
        need_x86_64()
        self.run_program(need("go"), "build", "-o", "stir", PROGRAMS / "stir.go")
        placed = Recording()
        placed.mmap(10, 0x400000, 0x1000000, str(self.dir / "stir"))
        placed.sample(10, 1, [USER, self.address_of("runtime.sigtramp.abi0", "stir"),
                              self.address_of(r"runtime\.sigreturn\S*", "stir")])
        sample, = self.samples(placed)
        self.assertRegex(";".join(sample.stack), r"^runtime\.sigreturn\S*;runtime\.sigtramp")
