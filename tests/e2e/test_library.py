"""The library as another program's build meets it: headers, exports and pkg-config."""
import os
import re
import shlex
import shutil
import unittest

from harness import BUILD, SOURCE, Case, need
from pulse import Spool

HEADERS = sorted((SOURCE / "include" / "spconvert").glob("*.h"))
LIBRARY = BUILD / ".libs" / "libspconvert.so"
CC = shlex.split(os.environ.get("CC", "cc"))
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{SOURCE / 'include'}"]


def declared_functions():
    return {name for header in HEADERS
            for name in re.findall(r"^SPC_API [^(;]*\b(\w+)\(", header.read_text(), re.M)}


def need_shared_library():
    if not LIBRARY.exists():
        raise unittest.SkipTest("this build has no shared library")


class Library(Case):
    def test_exports_are_the_headers_functions_each_with_a_version(self):
        need_shared_library()
        listing = self.run_program(need("readelf"), "--dyn-syms", "-W", LIBRARY).out
        rows = [line.split() for line in listing.splitlines() if re.match(r" *\d+:", line)]
        exports = {row[7] for row in rows if row[4] != "LOCAL" and row[6] not in ("UND", "ABS")}
        self.assertEqual({re.sub(r"@@SPCONVERT_[\d.]+$", " versioned", name) for name in exports},
                         {f"{name} versioned" for name in declared_functions()})
        script = (SOURCE / "src" / "libspconvert.map").read_text()
        self.assertEqual(set(re.findall(r"^ +(\w+);", script, re.M)), declared_functions())
        self.assertIn("[libspconvert.so.0]", self.run_program("readelf", "-d", LIBRARY).out)

    def test_it_neither_prints_nor_exits_nor_handles_signals(self):
        need_shared_library()
        listing = self.run_program(need("nm"), "-D", "--undefined-only", LIBRARY).out
        imports = {line.split()[-1].split("@")[0] for line in listing.splitlines()}
        self.assertIn("malloc", imports)
        self.assertEqual(imports & {"stdout", "stderr", "printf", "puts", "perror", "exit", "_exit",
                                    "abort", "__assert_fail", "signal", "sigaction", "setlocale",
                                    "system", "popen", "fork"}, set())

    def test_every_function_is_documented(self):
        for header in HEADERS:
            self.assertEqual(re.findall(r"(?<!\*/)\n(SPC_API .*)", header.read_text()), [])

    def test_each_header_compiles_alone_and_twice_as_c_and_cxx(self):
        for header in HEADERS:
            source = (f"#include <spconvert/{header.name}>\n" * 2).encode()
            for compiler, language, standard in ((CC, "c", "c99"), ([need("g++")], "c++", "c++11")):
                with self.subTest(header=header.name, language=language):
                    self.run_program(*compiler, f"-std={standard}", *STRICT, "-fsyntax-only", "-x",
                                     language, "-", input=source)

    def test_cxx_sees_every_function_with_c_linkage(self):
        uses = "".join(f"auto *use_{name} = {name};\n" for name in declared_functions())
        self.run_program(need("g++"), "-std=c++11", *STRICT, "-c", "-o", "uses.o", "-x", "c++", "-",
                         input=f"#include <spconvert/spconvert.h>\n{uses}".encode())
        imports = self.run_program(need("nm"), "--undefined-only", "uses.o").out.split()
        self.assertLessEqual(declared_functions(), set(imports))

    def test_an_example_builds_from_an_empty_prefix_with_pkg_config_alone(self):
        need_shared_library()
        root = self.dir / "root"
        self.run_program(need("make"), "-C", BUILD, "install", f"DESTDIR={root}",
                         env={**self.env, "MAKEFLAGS": ""})
        package, = root.rglob("spconvert.pc")
        flags = self.run_program(need("pkg-config"), "--cflags", "--libs", "spconvert", env={
            **self.env, "PKG_CONFIG_LIBDIR": str(package.parent), "PKG_CONFIG_PATH": "",
            "PKG_CONFIG_SYSROOT_DIR": str(root), "PKG_CONFIG_ALLOW_SYSTEM_CFLAGS": "1",
            "PKG_CONFIG_ALLOW_SYSTEM_LIBS": "1"}).out.split()
        shutil.copy(SOURCE / "examples" / "top-functions.c", self.dir)
        self.run_program(*CC, "top-functions.c", *flags, "-o", "top-functions")

        spool = Spool()
        for address, count in (0x1000, 3), (0x1008, 3), (0x2000, 1), (0x3000, 3):
            spool.samples(7, [spool.frame(0x2004), spool.frame(address)], count)
        spool.save(self.dir / "in.stackpulse")
        (self.dir / "perf-7.map").write_text("1000 10 hot\n2000 10 cold\n3000 10 warm\n")
        result = self.run_program("./top-functions", "in.stackpulse", "2",
                                  env={**self.env, "LD_LIBRARY_PATH": str(package.parent.parent)})
        self.assertEqual((result.out, result.err), (" 60.00%  hot\n 30.00%  warm\n", ""))
