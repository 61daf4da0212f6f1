#!/usr/bin/busybox sh
# shellcheck shell=dash
# The first process of record.sh's guest. It records each program, and prints the results.
/usr/bin/busybox --install /usr/bin
export PATH=/usr/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
echo 1 >/proc/sys/kernel/printk
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
hostname guest
cd /out || exit

record() {
    env -i /usr/bin/perf record -N --no-bpf-event -e cpu-clock:u -c 100003 -m 32M "$@"
}

for folder in /opt/*; do
    record -o "${folder##*/}.data" --call-graph dwarf "$folder/tree"
done
if [ "$(uname -m)" = ppc64le ]; then
    record -o chains.data -g /opt/cfi/tree
fi
echo BEGIN
tar -cz . | base64
echo END
poweroff -f
