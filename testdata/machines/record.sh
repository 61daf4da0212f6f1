#!/bin/bash
# Usage: record.sh MACHINE ROOT [ARM_ROOT]
#
# Builds tree.c for MACHINE, boots Debian's kernel under qemu-system, and runs perf there. The
# programs and recordings are left in ./MACHINE. ROOT holds Debian's kernel, linux-perf and
# busybox-static for that machine, unpacked with what they depend on and with /lib
# linked to /usr/lib. aarch64 also runs the 32-bit
# program, and takes its C library from ARM_ROOT.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
machine=$1 root=$(realpath "$2") arm_root=${3:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
guest=$work/guest

case $machine in
arm) triplet=arm-linux-gnueabihf console=ttyAMA0 qemu=(arm -M "virt,highmem=off" -cpu cortex-a15) ;;
aarch64) triplet=aarch64-linux-gnu console=ttyAMA0 qemu=(aarch64 -M virt -cpu cortex-a57) ;;
riscv64) triplet=riscv64-linux-gnu console=ttyS0 qemu=(riscv64 -M virt) ;;
ppc64le) triplet=powerpc64le-linux-gnu console=hvc0 qemu=(ppc64 -M "pseries,x-vof=on" -cpu power9) ;;
s390x) triplet=s390x-linux-gnu console=ttysclp0 qemu=(s390x -M s390-ccw-virtio) ;;
*) exit 2 ;;
esac

# build TRIPLET NAME FLAGS...
build() {
    local triplet=$1 folder=$guest/opt/$2
    shift 2
    local compile=("$triplet-gcc" -O2 -fomit-frame-pointer "-ffile-prefix-map=$here=." "$@"
        "-Wl,--build-id,-z,norelro,-z,noseparate-code")
    mkdir -p "$folder"
    "${compile[@]}" -shared -fPIC "$here/branch.c" -o "$folder/libbranch.so"
    "${compile[@]}" "$here/tree.c" -o "$folder/tree" "-L$folder" -lbranch "-Wl,-rpath,\$ORIGIN"
}

# install_file ROOT PATH: copies a file, and the libraries that it needs.
install_file() {
    local library
    [ ! -e "$guest/$2" ] || return 0
    install -D "$1/$2" "$guest/$2"
    for library in $(readelf -dW "$1/$2" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p'); do
        install_file "$1" "$(cd "$1" && echo usr/lib/*-linux-*/"$library")"
    done
}

install_libc() {
    install_file "$1" "$(cd "$1" && echo usr/lib/*-linux-*/libc.so.6)"
    install_file "$1" "$(cd "$1" && echo usr/lib/*-linux-*/libgcc_s.so.1)"
    cp -a "$1"/usr/lib*/ld*.so.? "$guest/usr/lib"
}

mkdir -p "$guest"/{proc,sys,dev,tmp,out,usr/lib} "$machine"
ln -s usr/lib "$guest/lib"
ln -s lib "$guest/lib64"
ln -s . "$guest/usr/lib/lib"
install_file "$root" usr/bin/busybox
install_file "$root" usr/bin/perf
install_libc "$root"
case $machine in
arm)
    build $triplet thumb-exidx -funwind-tables
    build $triplet arm-exidx -funwind-tables -marm
    build $triplet thumb-debug -g1
    ;;
aarch64)
    build $triplet cfi
    build arm-linux-gnueabihf thumb-exidx -funwind-tables
    install_libc "$arm_root"
    ;;
*) build $triplet cfi -fasynchronous-unwind-tables ;;
esac

install "${GUEST_INIT:-$here/init.sh}" "$guest/init"
(cd "$guest" && find . | cpio --quiet -o -H newc) >"$work/initramfs"
# With -icount, time is counted in instructions, and a timer can interrupt any of them.
"qemu-system-${qemu[0]}" "${qemu[@]:1}" -m 1024 -icount shift=2,sleep=off -nodefaults -no-reboot \
    -display none -serial "file:$work/console" -kernel "$(echo "$root"/boot/vmlinu*)" \
    -initrd "$work/initramfs" -append "console=$console quiet panic=-1 cryptomgr.notests"
tr -d '\r' <"$work/console" >"$work/text"
sed '/^BEGIN$/,/^END$/d' "$work/text" >&2
cp -r "$guest"/opt/* "$machine"
sed '1,/^BEGIN$/d; /^END$/,$d' "$work/text" | base64 -d | tar -xzC "$machine"
python3 "$here/thin.py" "$machine"/*.data
