#!/bin/sh
# Builds steps and records it again, into this folder. It needs x86-64, gcc, and a perf that may
# read tracepoints. Stack copies hold the environment, hence `env -i` and the neutral path.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=/tmp/fixture
mkdir "$work"
trap 'rm -r "$work"' EXIT
cd "$work"
cp "$here/steps.c" .
gcc -O2 -g -fno-omit-frame-pointer -nostdlib -static -Wl,--build-id,-z,noseparate-code \
    steps.c -o steps

record() {
    env -i "$(command -v perf)" record --no-buildid-cache --no-bpf-event --buildid-mmap "$@" \
        ./steps
}
record -o steps.data -e cpu-clock:u -F 199 --call-graph dwarf,256
record -o steps-z.data -e cpu-clock:u -F 199 --call-graph dwarf,256 -z
record -o - -e cpu-clock/freq=199/u -e sched:sched_switch --switch-events --sample-cpu -k mono \
    -g --user-callchains >steps-sched.data

# Switches and the end of the tracing data name the machine's other tasks. Blank those names.
python3 - <<'END'
import pathlib, re
path = pathlib.Path("steps-sched.data")
data = re.sub(rb"(?<=\0{5})(\d+ [ -~]+\n)+", lambda tasks: b"\n" * len(tasks[0]), path.read_bytes())
switch = rb"(?s)(steps\0.{10}.{4}x\0\0\0.{8}).{16}"
path.write_bytes(re.sub(switch, lambda hit: hit[1] + b"other".ljust(16, b"\0"), data))
END
chmod a+r ./*.data
cp steps steps.data steps-z.data steps-sched.data "$here"
