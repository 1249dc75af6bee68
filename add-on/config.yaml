name: wfst-asr
version: "0.1.0"
slug: wfst_asr
description: Speech to text for the sentences that Assist knows, with the names of your home
arch: [amd64, aarch64]
init: false
homeassistant_api: true
map:
  - type: homeassistant_config
    read_only: true
options:
  fallback_to_dictation: false
schema:
  fallback_to_dictation: bool
ports:
  10300/tcp: null
