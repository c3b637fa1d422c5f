#!/bin/sh
# usage: tests/smoke.sh BINARY
# Pipes JSON-RPC lines into stet, and checks that input that ends still gets all its answers.
set -eu

stet=${1:?usage: tests/smoke.sh BINARY}
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
echo '{"replies": [{"text": ["Let it ", "stand."], "delayMs": 100}, {"text": "Still here."}]}' >"$home/script.json"

# Takes pairs of a method and its params, and numbers the requests from 1.
converse() {
    id=0
    while [ $# -gt 0 ]; do
        id=$((id + 1))
        printf '{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}\n' "$id" "$1" "$2"
        shift 2
    done >"$home/in"
    # shellcheck disable=SC2002 # a pipe is what is being tested
    cat "$home/in" | env -i HOME="$home" STET_PROVIDER=script STET_SCRIPT="$home/script.json" "$stet" >"$home/out"
    expect "[.[].id | numbers] | sort | tojson" "[$(seq "$id" | paste -sd, -)]"
}

query() {
    jq -rs "$1" "$home/out"
}

expect() {
    [ "$(query "$1")" = "$2" ] && return
    printf 'smoke: %s\n  expected: %s\n  got: %s\n' "$1" "$2" "$(query "$1")" >&2
    cat "$home/out" >&2
    exit 1
}

hello='{"protocolVersion":1}'
shown='[.[].params.update.content.text | strings] | join("|")'

converse initialize "$hello" session/new '{"cwd":"/","mcpServers":[]}' no/such '{}'
expect '.[] | select(.id == 3) | .error.code' -32601
session=$(query '.[] | select(.id == 2) | .result.sessionId')

load='{"sessionId":"'$session'","cwd":"/","mcpServers":[]}'
prompt='{"sessionId":"'$session'","prompt":[{"type":"text","text":"Hello"}]}'
converse initialize "$hello" session/load "$load" session/prompt "$prompt" session/prompt "$prompt"
expect '[.[].result.stopReason | strings] | join(" ")' 'end_turn end_turn'

converse initialize "$hello" session/load "$load"
expect "$shown" 'Hello|Let it stand.|Hello|Still here.'

echo 'smoke: ok'
