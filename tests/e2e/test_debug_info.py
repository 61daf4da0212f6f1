"""Inline frames, files and lines, in all the ways that DWARF is shipped."""
import json
import lzma
import os
import re
import sys

from harness import PROGRAMS, need
from naming import NO_BUILD_IDS, UNWIND, NamingCase, line_of, names_in


class Producers(NamingCase):
    def check(self, *flags, **options):
        self.assert_full_detail(self.profile(self.build(*flags, **options)))

    def test_gcc_dwarf_4(self):
        self.check("-gdwarf-4")

    def test_gcc_dwarf_5_with_64_bit_offsets(self):
        self.check("-gdwarf-5", "-gdwarf64")

    def test_clang_without_aranges(self):
        self.check("-gdwarf-5", compiler="clang")
        self.assertNotRegex(self.run_program(need("readelf"), "-SW", "spin").out, "debug_aranges")

    def test_clang_dwarf_4(self):
        self.check("-gdwarf-4", compiler="clang")

    def test_link_time_optimization(self):
        self.check("-flto")

    def test_zlib_sections(self):
        self.check("-gz=zlib")

    def test_old_zdebug_sections(self):
        self.check("-Wl,--compress-debug-sections=zlib-gnu")

    def test_zstd_sections(self):
        self.check("-Wl,--compress-debug-sections=zstd")

    def test_the_lines_that_functions_start_on(self):
        for compiler in "gcc", "clang":
            starts = self.start_lines(self.sample_all_over(self.build(compiler=compiler), "leaf"))
            self.assertEqual((starts["leaf"], starts["mix"]),
                             (line_of("uint64_t leaf(uint64_t x)"), line_of("uint64_t mix(")))

    def test_inlined_functions_with_internal_linkage_are_qualified(self):
        for flags in ["-gdwarf-4"], ["-gdwarf-5"], ["-flto"], ["-gsplit-dwarf"]:
            with self.subTest(flags):
                program = self.build(*flags, source="internal.cpp", name="internal", compiler="g++")
                stacks = self.folded(self.sample_all_over(program, "main"), "--short-names")
                self.assertEqual(names_in(stacks), {
                    "main", "(anonymous namespace)::Lexer::next", "text::mix", "plain",
                    "(anonymous namespace)::Lexer::Cursor::next",
                    "text::(anonymous namespace)::Parser::parse",
                    "text::(anonymous namespace)::Parser::parse::{lambda}::operator()"})

    def test_function_inside_a_function(self):
        chains = self.chains("spin", self.profile(self.build("-DNESTED")))
        self.assertIn(("mix", line_of("in mix")),
                      {(chain[-1].name, chain[-1].line) for chain in chains.values()})

    def test_lines_of_a_discarded_function_are_never_shown(self):
        program = self.build("-DDISCARDED", "-ffunction-sections", "-Wl,--gc-sections")
        recording = self.sample_all_over(program, "main", "outer", "leaf")
        levels = [level for chain in self.chains("spin", recording).values() for level in chain]
        self.assertEqual({level.name for level in levels}, {"main", "outer", "leaf", "mix"})
        self.assertLess(max(level.line for level in levels if level.name != "main"),
                        line_of("void discarded"))

    def test_discarded_code_changes_no_line_of_the_code_that_it_overlaps(self):
        for linker in "bfd", "gold", "lld":
            with self.subTest(linker):
                results = []
                for flags in [], ["-DDISCARDED"]:
                    program = self.build("-O0", "-ffunction-sections", "-Wl,--gc-sections",
                                         f"-fuse-ld={linker}", *flags, source="twins.cpp",
                                         name="twins", compiler="g++")
                    chains = self.chains("twins", self.sample_all_over(program, "longer_name"))
                    results.append([chains[address] for address in sorted(chains)])
                self.assertEqual(results[1], results[0])
                self.assertIn(line_of("in in_long", "twins.cpp"),
                              {chain[-1].line for chain in results[0]})


class Aliases(NamingCase):
    def test_folded_functions_never_lend_each_other_inline_frames_or_lines(self):
        border = line_of("void in_b", "twins.cpp")
        for linker in "gold", "lld", "mold":
            with self.subTest(linker):
                program = self.build("-fno-ipa-icf", "-ffunction-sections", f"-fuse-ld={linker}",
                                     "-Wl,--icf=all", source="twins.cpp", name="twins",
                                     compiler="g++")
                self.assertEqual(self.address_of("b", program),
                                 self.address_of("longer_name", program))
                chains = self.chains("twins", self.sample_all_over(program, "b")).values()
                self.assertIn({tuple(level.name for level in chain) for chain in chains},
                              [{("b",), ("b", "in_b")},
                               {("longer_name",), ("longer_name", "in_long")}])
                for chain in chains:
                    sides = {level.line >= border for level in chain if level.line}
                    self.assertLessEqual(sides, {chain[0].name == "b"}, chain)

    def chains_with_symbols(self, name, *symbols, exported=False):
        """DWARF calls longer_name by that name, and the symbol table by the others."""
        self.compile("twins.cpp", "-S", "-fno-ipa-icf", f"-Dlonger_name={name}", name="twins.s",
                     compiler="g++")
        with open(self.dir / "twins.s", "a") as assembly:
            for symbol in sorted(set(symbols) - {name}):
                assembly.write(f".globl {symbol}\n.set {symbol}, {name}\n")
        self.run_program("g++", "twins.s", "-o", "twins")
        recording = self.sample_all_over(self.dir / "twins", name)
        if name not in symbols:
            self.objcopy("--strip-symbol", name, "twins")
        if not exported:
            self.objcopy("--keep-global-symbol=main", "twins")
        chains = self.chains("twins", recording, "--no-demangle").values()
        return {tuple(level.name for level in chain) for chain in chains}

    def test_merged_functions_are_named_by_the_one_that_dwarf_describes(self):
        for name, other, clone in ("_ZN3Box3putEl", "_ZN3Bag3putEl", ""), ("put", "f", ".isra.0"):
            with self.subTest(name):
                self.assertEqual(self.chains_with_symbols(name, name + clone, other),
                                 {(name + clone,), (name + clone, "in_long")})

    def test_a_full_spool_at_names_reads_like_the_recording(self):
        self.chains_with_symbols("put", "put", "f")
        self.spconvert("placed.data", "-o", "full.spool")
        self.assertEqual(self.folded("full.spool", "--symbols", "names"),
                         self.folded("placed.data", "--symbols", "names"))

    def test_merged_functions_that_dwarf_cannot_tell_apart_have_no_inline_frames(self):
        self.assertEqual(self.chains_with_symbols("fill", "one", "other"), {("one",)})
        self.assertEqual(self.chains_with_symbols("fill", "one"), {("one",), ("one", "in_long")})

    def test_other_names_for_one_function_read_as_they_do_without_dwarf(self):
        for name, alias in (("__libc_fill", "fill"), ("_IO_new_fill", "fill"),
                            ("__move_fast", "__copy_fast"), ("_ZN3BoxC2El", "_ZN3BoxC1El")):
            with self.subTest(name):
                self.assertEqual(self.chains_with_symbols(name, name, alias),
                                 {(alias,), (alias, "in_long")})
        self.assertEqual(self.chains_with_symbols("fill", "fill", "put", exported=True),
                         {("put",), ("put", "in_long")})


class SplitDwarf(NamingCase):
    def build_split(self, *flags, compiler="gcc"):
        self.compile("spin.c", "-c", "-gsplit-dwarf", *flags, name="spin.o", compiler=compiler)
        self.run_program(compiler, "spin.o", "-o", "spin")
        return self.dir / "spin"

    def test_each_compiler_and_version(self):
        for compiler in "gcc", "clang":
            for version in "-gdwarf-4", "-gdwarf-5":
                with self.subTest(compiler=compiler, version=version):
                    program = self.build_split(version, compiler=compiler)
                    self.assert_full_detail(self.profile(program))

    def test_type_units_in_sections_of_their_own(self):
        for flags in ["-gdwarf-4"], ["-gdwarf-5"], ["-gdwarf-5", "-gz=zlib"]:
            with self.subTest(flags):
                self.compile("twins.cpp", "-c", "-gsplit-dwarf", "-fdebug-types-section",
                             "-fno-ipa-icf", *flags, name="twins.o", compiler="g++")
                self.run_program("g++", "twins.o", "-o", "twins")
                recording = self.sample_all_over(self.dir / "twins", "longer_name")
                self.assertNotIn("broken-debug-info", self.warnings(recording))
                self.assertIn(("in_long", line_of("in in_long", "twins.cpp")),
                              {(chain[-1].name, chain[-1].line)
                               for chain in self.chains("twins", recording).values()})

    def test_a_package_of_several_units(self):
        for version, compiler, packer in ("4", "gcc", "dwp"), ("5", "clang", "llvm-dwp"):
            with self.subTest(packer):
                flags = "-c", "-gsplit-dwarf", f"-gdwarf-{version}"
                self.compile("imports.c", *flags, "-Dmain=unused", "-Dsink=other", name="first.o",
                             compiler=compiler)
                program = self.build_split(*flags, compiler=compiler)
                self.run_program(need(packer), "-o", "spin.dwp", "first.dwo", "spin.dwo")
                (self.dir / "spin.dwo").unlink()
                self.assert_full_detail(self.profile(program))

    def test_moved_then_replaced_by_a_fifo(self):
        recording = self.profile(self.build_split())
        (self.dir / "moved").mkdir()
        (self.dir / "spin.dwo").rename(self.dir / "moved" / "spin.dwo")
        os.mkfifo(self.dir / "spin.dwo")
        self.assertRegex(self.warnings(recording)["broken-debug-info"], "spin.dwo was not found")
        self.assert_names_only(recording)
        self.assert_full_detail(recording, "--debug-dir", "moved")

    def test_from_another_build(self):
        recording = self.profile(self.build_split())
        self.compile("spin.c", "-c", "-gsplit-dwarf", "-Dmix=other", name="spin.o")
        self.assertRegex(self.warnings(recording)["broken-debug-info"], "another build")
        self.assert_names_only(recording)


class SeparateFiles(NamingCase):
    def test_debug_link(self):
        program = self.build()
        self.split_off_debug_file(program, self.dir / ".debug" / "symbols.dbg", link=True)
        recording = self.profile(program)
        self.assert_full_detail(recording)
        self.assert_names_only(recording, "--symbols", "names")

    def test_debug_link_without_a_build_id_goes_by_its_checksum(self):
        program = self.build("-Wl,--build-id=none")
        self.split_off_debug_file(program, self.dir / "spin.debug", link=True)
        recording = self.profile(program)
        self.assert_full_detail(recording)
        other = self.build("-Wl,--build-id=none", "-Dleaf=other", name="other")
        self.objcopy("--only-keep-debug", other, "spin.debug")
        self.assert_nameless(recording)

    def test_a_stripped_copy_in_the_cache_does_not_end_the_search(self):
        program = self.build()
        identity = self.build_id(program)
        tree = self.dir / "debug" / ".build-id" / identity[:2]
        self.split_off_debug_file(program, tree / f"{identity[2:]}.debug")
        recording = self.profile(program)
        program.unlink()
        self.assert_nameless(recording)
        self.assert_full_detail(recording, "--debug-dir", "debug")
        self.assertIn("/.debug/", self.binary("/spin", recording, "--debug-dir", "debug")["file"])

    def test_a_debug_file_without_its_binary(self):
        for linker in "bfd", "gold", "lld":
            with self.subTest(linker):
                program = self.build(f"-fuse-ld={linker}")
                self.split_off_debug_file(program, self.dir / "debug" / "spin.debug")
                recording = self.profile("-N", program)
                program.unlink()
                self.assert_full_detail(recording, "--debug-dir", "debug")

    def check_dwz(self, *flags):
        program, twin = self.build(), self.build("-Douter=twin", name="twin")
        (self.dir / "shared").mkdir()
        self.run_program(need("dwz"), *flags, "-m", "shared/common.dwz", "-r", program, twin)
        recording = self.profile(program)
        self.assert_full_detail(recording)
        (self.dir / "shared").rename(self.dir / "moved")
        self.assertRegex(self.warnings(recording)["broken-debug-info"], "common.dwz was not found")
        self.assert_names_only(recording)
        self.assert_full_detail(recording, "--debug-dir", "moved")

    def test_dwz(self):
        self.check_dwz()

    def test_dwz_in_the_standard_form(self):
        if "--dwarf-5" not in self.run_program(need("dwz"), "--help", status=None).out:
            self.skipTest("this dwz cannot write .debug_sup")
        self.check_dwz("--dwarf-5")

    def test_mini_debug_info(self):
        if "lzma" not in self.spconvert("--version").out:
            self.skipTest("spconvert was built without liblzma")
        program, mini = self.build(), self.dir / "mini"
        self.split_off_debug_file(program, mini)
        self.objcopy("--strip-debug", mini)
        mini.write_bytes(lzma.compress(mini.read_bytes()))
        self.objcopy("--add-section", f".gnu_debugdata={mini}", program)
        self.assert_names_only(self.profile(program))


class Damage(NamingCase):
    def spoil(self, section):
        program = self.build()
        self.objcopy("--dump-section", f"{section}=section", program)
        contents = self.dir / "section"
        contents.write_bytes(b"\xfe" * contents.stat().st_size)
        self.objcopy("--update-section", f"{section}=section", program)
        recording = self.profile(*UNWIND, program)
        self.assertEqual(self.warning_codes(recording), {"broken-debug-info"})
        return recording

    def test_a_broken_line_table_costs_only_the_lines(self):
        recording = self.spoil(".debug_line")
        self.assert_mostly(self.folded(recording), "main", "outer", "leaf", "mix", least=0.1)
        self.assertEqual({level.line for chain in self.chains("spin", recording).values()
                          for level in chain}, {0})

    def test_a_sound_copy_gives_a_spool_the_lost_lines(self):
        self.spconvert(self.spoil(".debug_line"), "-o", "spin.spool")
        self.build()
        self.assert_full_detail("spin.spool", "--resymbolize")

    def test_broken_units_leave_the_names(self):
        self.assert_names_only(self.spoil(".debug_info"))

    def test_broken_abbreviations_leave_the_names(self):
        self.assert_names_only(self.spoil(".debug_abbrev"))


class Resymbolizing(NamingCase):
    def test_a_debug_file_that_arrives_later(self):
        program = self.build()
        self.split_off_debug_file(program, self.dir / "later" / "spin.debug")
        self.spconvert(self.profile("-N", program), "-o", "early.spool")
        program.unlink()
        self.assert_nameless("early.spool", "--debug-dir", "later")
        self.spconvert("early.spool", "--resymbolize", "--debug-dir", "later", "-o", "late.spool")
        self.assert_full_detail("late.spool")

    def test_names_stay_when_the_binary_is_gone_or_another(self):
        program = self.build()
        self.spconvert(self.profile(*NO_BUILD_IDS, program), "-o", "spin.spool",
                       "--symbols", "names")
        self.assert_full_detail("spin.spool", "--resymbolize")
        self.build("-Dleaf=other", "-Dmix=another")
        self.assert_names_only("spin.spool", "--resymbolize")
        program.unlink()
        self.assert_names_only("spin.spool", "--resymbolize")
        self.assertEqual(self.warning_codes("spin.spool", "--resymbolize"), set())

    def test_the_warning_goes_when_the_binary_comes(self):
        program = self.build()
        recording = self.profile("-N", program)
        program.rename(self.dir / "aside")
        self.spconvert(recording, "-o", "spin.spool")
        self.assertEqual(self.warning_codes("spin.spool"), {"missing-binary"})
        (self.dir / "aside").rename(program)
        self.assert_full_detail("spin.spool", "--resymbolize")

    def name_from_a_stand_in(self, *flags):
        """Saves a spool that an unverified file has named, then brings back the stripped binary."""
        program = self.build("-rdynamic")
        (self.dir / "given").mkdir()
        self.build("-rdynamic", *flags, name="given/spin")
        recording = self.profile(*NO_BUILD_IDS, program)
        mappings = self.run_program("perf", "script", "-i", recording, "--show-mmap-events").out
        status = program.stat()
        identity = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x} {status.st_ino} "
        if identity not in mappings:
            self.skipTest("this file system gives perf another device or inode than it gives stat")
        self.assertEqual(self.binary("/spin", recording)["match"], "inode")
        program.rename(self.dir / "aside")
        self.spconvert(recording, "--debug-dir", "given", "-o", "spin.spool")
        self.assertEqual(self.binary("/spin", "spin.spool")["match"], "unverified")
        (self.dir / "aside").rename(program)
        self.objcopy("--strip-all", program, "stripped")
        program.write_bytes((self.dir / "stripped").read_bytes())  # It keeps its inode.
        self.spconvert("spin.spool", "--resymbolize", "-o", "again.spool")
        self.assertEqual(self.binary("/spin", "again.spool")["match"], "inode")

    def test_nothing_stays_of_a_wrong_file_when_the_right_one_comes(self):
        self.name_from_a_stand_in("-Dleaf=wrong", "-Dmix=worse")
        self.assert_nameless("again.spool")
        self.assertEqual(names_in(self.folded("again.spool")) & {"wrong", "worse"}, set())

    def test_all_stays_of_an_unverified_file_that_proves_right(self):
        self.name_from_a_stand_in()
        self.assert_full_detail("again.spool")


class Agreement(NamingCase):
    """Each sampled address has the inline chain, files and lines that llvm-symbolizer gives."""

    def theirs(self, binary, addresses):
        segments = self.run_program(need("readelf"), "-lW", binary).out
        base = int(re.search(r"LOAD +\w+ (\w+)", segments)[1], 16)
        questions = "".join(f"{base + address:#x}\n" for address in addresses)
        answers = self.run_program("llvm-symbolizer", "--output-style=JSON", "--no-demangle", "-e",
                                   binary, input=questions.encode()).out.splitlines()
        return [[(s["FunctionName"], s["FileName"], s["Line"])
                 for s in reversed(json.loads(answer)["Symbol"])] for answer in answers]

    @staticmethod
    def agree(ours, theirs):
        """The outermost name is a symbol table's, which may have chosen another alias.

        llvm-symbolizer does not qualify a name that has no linkage name.
        """
        def places(chain):
            return [(os.path.normpath(file) if line else "", line) for _, file, line in chain]

        return places(ours) == places(theirs) and all(
            f"::{one[0]}".endswith(f"::{other[0]}") for one, other in zip(ours[1:], theirs[1:]))

    def check(self, binary, *command):
        need("llvm-symbolizer")
        recording = self.record("--call-graph", "dwarf,1024", *command,
                                events=("-e", "cpu-clock:u", "-F", "4999"))
        ours = self.chains(os.path.basename(binary), recording, "--no-demangle")
        pairs = list(zip(ours.values(), self.theirs(binary, ours)))
        different = [pair for pair in pairs if not self.agree(*pair)]
        inlined = sum(len(other) > 1 for _, other in pairs)
        print(f"# {len(pairs) - len(different)} of {len(pairs)} addresses agree; {inlined} inlined")
        self.assertGreater(inlined, 30)
        self.assertLessEqual(len(different), len(pairs) * 0.005, different[:3])

    def test_cpython(self):
        with open("/proc/self/maps") as maps:
            library = re.search(r"/\S*libpython3\S*", maps.read())
        binary = library[0] if library else os.path.realpath(sys.executable)
        if ".debug_info" not in self.run_program(need("readelf"), "-SW", binary).out:
            self.skipTest("the Python that runs the tests has no debug information")
        self.check(binary, sys.executable, PROGRAMS / "mill.py", "1")

    def test_cpp_from_gcc(self):
        self.check(self.compile("containers.cpp", compiler="g++"), "./containers", "600")

    def test_cpp_from_clang(self):
        self.check(self.compile("containers.cpp", compiler="clang++"), "./containers", "600")

    def test_rust(self):
        self.rustc("words.rs")
        self.check(self.dir / "words", "./words", "1500")
