"""--help, the manual pages and the completions say the same."""
import re

from command import CommandCase
from harness import BUILD, SOURCE, need

BASH = SOURCE / "completions" / "spconvert"
ZSH = SOURCE / "completions" / "_spconvert"
OPTION = r"(?:(-\w), )?(--[a-z-]+)([ \[]=?[A-Z])?"


def manual_tags(section):
    """The tags of the lists in a section of the command's page, as plain text."""
    page = re.sub(r"\\f.|\\%|\\(?=-)", "", (BUILD / "doc" / "spconvert.1").read_text())
    body = page.split(f'\n.SH "{section}"\n')[1].split("\n.SH ")[0]
    return re.findall(r"^\.TP\n(.*)", body, re.MULTILINE)


class InStep(CommandCase):
    def options(self):
        """Each option's letter, name and the start of its value, from --help."""
        found = re.findall("^  " + OPTION, self.spconvert("--help").out, re.MULTILINE)
        self.assertGreater(len(found), 30)
        return found

    def choices(self, option):
        return self.refusal(f"{option}=?").split("choose from ")[1].split(", ")

    def bash_offers(self, *words):
        script = ('source "$0"; COMP_WORDS=(spconvert "$@"); COMP_CWORD=$#; _spconvert; '
                  'printf "%s\\n" "${COMPREPLY[@]}"')
        return self.run_program(need("bash"), "-c", script, BASH, *words).out.splitlines()

    def test_help_starts_with_examples_and_fits_80_columns(self):
        lines = self.spconvert("-h").out.splitlines()
        self.assertEqual(lines[0], "Examples:")
        self.assertLessEqual(max(map(len, lines)), 80)

    def test_the_manual_has_the_same_options(self):
        documented = [re.match(OPTION, tag).groups("") for tag in manual_tags("OPTIONS")]
        self.assertEqual(documented, self.options())

    def test_the_manual_has_every_format_and_code(self):
        self.assertEqual(manual_tags("FORMATS"), self.choices("--format"))
        self.assertCountEqual(manual_tags("WARNINGS"), self.choices("--no-warn"))
        self.assertTrue(manual_tags("LIMITS"))

    def test_the_pages_are_well_formed(self):
        for page in BUILD / "doc" / "spconvert.1", BUILD / "doc" / "spconvert-spool.5":
            result = self.run_program(need("mandoc"), "-Tlint", "-Wwarning", page,
                                      status=None)
            # A date would make the build irreproducible, or go stale.
            self.assertEqual([line for line in result.out.splitlines() if "date" not in line], [])

    def test_bash_offers_the_same(self):
        self.assertEqual(self.bash_offers("--"), [name for _, name, _ in self.options()])
        self.assertEqual(self.bash_offers("-f", ""), self.choices("--format"))
        self.assertCountEqual(self.bash_offers("--strict", "="), self.choices("--no-warn"))

    def test_bash_completes_lists_and_paths(self):
        (self.dir / "a b.data").touch()
        (self.dir / "a folder").mkdir()
        self.assertEqual(self.bash_offers("--format", "=", "pprof,fi"), ["pprof,firefox"])
        self.assertEqual(sorted(self.bash_offers("--strict", "a")), ["a b.data", "a folder"])
        self.assertEqual(self.bash_offers("-d", "a"), ["a folder"])

    def test_zsh_offers_the_same(self):
        script = '_arguments() { print -l -- "${@:3}" }; complete() { source $1 }; complete $0'
        specs = self.run_program(need("zsh"), "-fc", script, ZSH).out
        offered = re.findall(r"^(?:\*|\(.*?\))?(-[\w-]*\w)([+=]?)", specs, re.MULTILINE)
        self.assertEqual([(word, bool(value)) for word, value in offered],
                         [(word, bool(value)) for *words, value in self.options()
                          for word in words if word])
        for option, source in ("--format", "--format"), ("--strict", "--no-warn"):
            names = re.search(f"{option}=.*compadd - (.*)", specs)[1]
            self.assertCountEqual(names.split(), self.choices(source))
