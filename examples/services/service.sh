#!/bin/sh
# A pretend hosting service. A service is a file, out/ADDRESS, that lists the peers it may call.
#
# Purlin runs this once per call, with a JSON request on standard input. It may repeat a call after
# a crash, so each one is safe to run twice.
set -eu

request=$(cat)

# Every string in the request under the key $1. A real program would use a JSON parser.
field() {
    printf '%s\n' "$request" | grep -o "\"$1\": *\"[^\"]*\"" | cut -d '"' -f 4
}

# The instance id is the same on every retry, so a repeated create finds its own work.
address=$1-$(field instance_id | cut -c 1-8)
service=out/$address

case $(field call) in
precreate)
    # Reserve the address, so that peers can be told of it.
    mkdir -p out
    touch "$service"
    printf '{"id": "%s", "output": null}\n' "$address"
    ;;
reconcile)
    mkdir -p out
    field peer >"$service"
    printf '{"id": "%s", "output": null}\n' "$address"
    ;;
read)
    if [ -e "$service" ]; then
        printf '{"found": true, "owned": true, "id": "%s", "output": null}\n' "$address"
    else
        printf '{"found": false}\n'
    fi
    ;;
delete)
    rm -f "$service"
    ;;
esac
