"""One command whose outputs show short names and full ones."""
from runs import RunsCase


class Selections(RunsCase):
    def test_a_note_says_when_the_outputs_select_different_samples(self):
        run = self.one_run("a", {"JS:*load /app/a.js:1:1": 3, "JS:*save /load/b.js:1:1": 4})
        both = "-o", "a.txt", "-o", "a.folded"
        self.assertRegex(self.spconvert(run, *both, "--focus=load").err,
                         "select 3 samples by the short names in a.txt, but 7 by the full names")
        for arguments in ((*both, "--focus=save"), (*both, "--focus=load", "--short-names"),
                          (*both, "--focus=load", "--full-names"), (*both, "--focus=load", "-q"),
                          ("-o", "a.txt", "--focus=load")):
            self.assertNotIn("short names", self.spconvert(run, *arguments).err)
