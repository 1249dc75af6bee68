#!/bin/sh
# The Supervisor sets SUPERVISOR_TOKEN. The port is open only to Home Assistant, unless the owner publishes it.
set -eu
: "${OPTIONS:=/data/options.json}" "${CONFIG:=/homeassistant}" "${URL:=ws://supervisor/core/websocket}" "${HOST:=0.0.0.0}"

set -- --protocol wyoming --host "$HOST" --no-auth --home-assistant "$URL"
if [ -d "$CONFIG/custom_sentences" ]; then
  set -- "$@" --custom-sentences "$CONFIG/custom_sentences"
fi
if python -c 'import json, sys; sys.exit(not json.load(open(sys.argv[1]))["fallback_to_dictation"])' "$OPTIONS"; then
  set -- "$@" --fallback dictation
fi
exec wfst-asr serve home-assistant "$@"
