#!/bin/sh
# Compiles every source file of adapter/ for macOS, and fails on any warning. Nothing is linked or run.
# zig brings the compiler and Apple's headers. ZIG names it, if it is not on PATH.
set -eu
cd "$(dirname "$0")/.."
zig=${ZIG:-zig}

skip() {
    echo "skipped: compiling for macOS, since $1"
    exit 0
}
command -v "$zig" >/dev/null || skip "there is no zig (conda-forge has it)"
command -v apt-get >/dev/null || skip "the libraries' headers come through apt-get"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM

# Not /usr/include, where Linux's own headers would stand in for any that macOS lacks.
scripts/unpack-libraries "$(dpkg --print-architecture)" "$work"
headers=$work/usr/include
mv "$headers"/*/curl "$headers"
echo '#define STET_STATIC 0' >"$work/linking.h"
warnings=$(sed -n 's/^set(warnings \(.*\))$/\1/p' CMakeLists.txt)

find adapter -type d -exec sh -c 'cd "$0" && mkdir -p "$@"' "$work" {} +
find adapter -name '*.c' >"$work/sources"
# shellcheck disable=SC2086 # a list of flags
ZIG_GLOBAL_CACHE_DIR=$work ZIG_LOCAL_CACHE_DIR=$work xargs -P "$(getconf _NPROCESSORS_ONLN)" -I {} \
    "$zig" cc -target aarch64-macos -std=gnu11 -O0 -g0 -fno-sanitize=undefined ${warnings:?} -Werror \
    -D_GNU_SOURCE -D_DARWIN_C_SOURCE -DSTET_VERSION='"0"' -I adapter -I "$work" -isystem "$headers" \
    -c {} -o "$work/{}.o" <"$work/sources"
echo "ok: $(wc -l <"$work/sources") files compile for macOS"
