#!/bin/sh
# Installs the last commit in each way that users do, outside the checkout, and runs it.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
"$checkout/scripts/install-deps" package

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
cd "$work"

fail() {
    echo "package.sh: $1" >&2
    exit 1
}

quietly() {
    "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2 && fail "this failed: $*"; }
}

# refuses WORDS COMMAND...
refuses() {
    words=$1
    shift
    if "$@" >"$work/log" 2>&1; then fail "this should have failed: $*"; fi
    grep -qF "$words" "$work/log" || { cat "$work/log" >&2 && fail "expected \"$words\" from: $*"; }
}

# check_installation NAME PREFIX
check_installation() {
    for file in bash-completion/completions/stet fish/vendor_completions.d/stet.fish 'zsh/*/_stet' \
        'man/man1/stet.1*' doc/stet/docs/install.md; do
        [ -n "$(find "$2/share" -path "$2/share/$file" -size +0)" ] || fail "$1 lacks share/$file"
    done
    home=$(mktemp -d "$work/home.XXXXXX")
    set -- "$1" "$2" env -i HOME="$home" PATH="$2/bin:/usr/bin:/bin" stet
    name=$1 script=$2/share/doc/stet/demo-script.json
    shift 2
    reply=$(cd "$home" && "$@" run --provider script --script "$script" 'A packaged prompt')
    [ -n "$reply" ] || fail "$name gave no reply"
    "$@" sessions list --json | grep -qF 'A packaged prompt' || fail "$name did not store the turn"
    echo "ok: $name"
}

check_release_refusals() {
    refuses "has version $version" clone/scripts/release 999.0.0 "$address"
    refuses 'must start with' clone/scripts/release "$version" downloads.example
    echo '# one more line' >>clone/AUTHORS
    refuses 'out of date' clone/scripts/release "$version" "$address"
    git -C clone checkout -q AUTHORS
    touch clone/stray
    refuses 'not committed' clone/scripts/release "$version" "$address"
    rm clone/stray
}

# check_tarball PLATFORM: as an editor would, unpacks the archive that the manifest names, and finds its command.
check_tarball() {
    archive=$(jq -r --arg platform "$1" '.distribution.binary[$platform].archive' dist/agent.json)
    tar -xzf "dist/${archive#"$address"/}"
    program=$work/$(jq -r --arg platform "$1" '.distribution.binary[$platform].cmd' dist/agent.json)
    if readelf --dynamic "$program" | grep NEEDED | grep -vE '\[(libc|libm|ld-linux[^.]*)\.so'; then
        fail "the tarball for $1 needs more than libc"
    fi
    # The system's libcurl would call these in place of its own libraries' functions.
    if nm --dynamic --defined-only "$program" | grep ' [TW] '; then fail "the tarball for $1 exports functions"; fi
    licenses=${program%/bin/stet}/share/doc/stet/licenses
    for library in sqlite3 jansson ev nettle utf8proc xxhash zstd zlib gumbo pcre2 cmark-gfm LGPL-3; do
        [ -n "$(find "$licenses" -name "*$library*" -size +0)" ] || fail "the tarball for $1 lacks a licence: $library"
    done
}

check_tarballs() {
    check_tarball linux-aarch64
    arm64=$program
    check_tarball linux-x86_64
    [ "$("$program" --version)" = "stet $(jq -r .version dist/agent.json)" ] || fail 'agent.json has the wrong version'
    check_installation 'the tarball' "${program%/bin/stet}"
    STET_X86_64=$program STET_ARM64=$arm64 node --test-reporter=spec "$checkout/tests/tarballs.mjs"
}

check_deb() {
    for library in libsqlite3 libjansson libev libcurl4t64 libzstd libgumbo libpcre2 cmark-gfm; do
        dpkg-deb --field "$1" Depends | grep -q "$library" || fail "the .deb does not depend on $library"
    done
    grep -qxF "$(dpkg-deb --field "$1" Maintainer)" "$checkout/AUTHORS" || fail 'the maintainer is no author'
    quietly apt-get install --simulate "$1"
    dpkg-deb --extract "$1" deb
    check_installation 'the .deb' "$work/deb/usr"
}

quietly git clone --no-tags "file://$checkout" clone
version=$(sed -n 's/^project(stet VERSION \([^ ]*\).*/\1/p' clone/CMakeLists.txt)
address=https://downloads.example/stet

if [ "$(uname -m)" = x86_64 ] && grep -qsx ID=debian /etc/os-release; then
    check_release_refusals
    quietly clone/scripts/release "$version" "$address/"
    mv clone/dist dist
fi
quietly cmake -S clone -B clone/build
quietly cmake --build clone/build --parallel "$(getconf _NPROCESSORS_ONLN)"
quietly cmake --install clone/build --prefix "$work/prefix"
rm -rf clone # so that nothing installed can lean on its sources

if [ -d dist ]; then
    (cd dist && quietly sha256sum -c SHA256SUMS)
    check_tarballs
    check_deb "$work"/dist/stet_*.deb
else
    echo 'skipped: the .deb and the tarballs, since a release is made on Debian for x86-64'
fi
check_installation 'cmake --install from a clone' "$work/prefix"
