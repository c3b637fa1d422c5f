#!/bin/sh
# Installs the last commit in each way that users do, outside the checkout, and runs a turn with it.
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

# As an editor would: fetch the archive that the manifest names, unpack it, and run its command.
check_tarball() {
    archive=$(jq -r '.distribution.binary[].archive' dist/agent.json)
    program=$(jq -r '.distribution.binary[].cmd' dist/agent.json)
    mkdir tarball
    tar -xzf "dist/${archive#"$address"/}" -C tarball
    [ "$("tarball/$program" --version)" = "stet $(jq -r .version dist/agent.json)" ] ||
        fail 'agent.json has the wrong version'
    check_installation 'the tarball' "$work/tarball/${program%/bin/stet}"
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

check_release_refusals
quietly clone/scripts/release "$version" "$address/"
mv clone/dist dist
quietly cmake -S clone -B clone/build
quietly cmake --build clone/build --parallel "$(getconf _NPROCESSORS_ONLN)"
quietly cmake --install clone/build --prefix "$work/prefix"
rm -rf clone # so that nothing installed can lean on its sources

(cd dist && quietly sha256sum -c SHA256SUMS)
check_tarball
if command -v dpkg >/dev/null; then
    check_deb "$work"/dist/stet_*.deb
else
    echo 'skipped: the .deb, since this system has no dpkg'
fi
check_installation 'cmake --install from a clone' "$work/prefix"
