#!/bin/sh
# Makes version-2.spool with the spconvert that is named: a merge of two fixtures and of a built
# recording that has a cgroup and a waker. A spool notes where binaries were sought, hence `env -i`
# and the neutral path.
set -eu
spconvert=$(realpath "$1")
here=$(cd "$(dirname "$0")" && pwd)
work=/tmp/frozen
mkdir "$work"
trap 'rm -r "$work"' EXIT
cd "$work"
cp "$here/steps" "$here/steps.data" "$here/steps-sched.data" .

PYTHONPATH="$here/../tests/e2e" python3 -B - <<'END'
import pathlib
from scenes import SLEEP, T0, WORK, run, scheduled
from synth import CGROUP, MS, USUAL
recording = scheduled(fields=USUAL | CGROUP)
recording.cgroup(5, "/web")
recording.comm(10, "sleeper")
recording.comm(20, "waker")
run(recording, 10, 0, 2, SLEEP)
recording.sample(20, T0 + 3 * MS, WORK, cpu=1, cgroup=5)
recording.sched_waking(20, T0 + 4 * MS, 10, WORK, cpu=1)
run(recording, 10, 5, 6, None)
recording.write(pathlib.Path("built.data"))
END

env -i "$spconvert" steps.data --label stacks=dwarf -o steps.spool
env -i "$spconvert" steps-sched.data steps.spool built.data --merge --label commit=4f2a \
    -o "$here/version-2.spool"
chmod a+r "$here/version-2.spool"
