# For Home Assistant on the same machine: add the Wyoming integration, with host 127.0.0.1 and port 10300.
services:
  wfst-asr:
    build: .
    command: [serve, /grammars/home.jsgf, --protocol, wyoming, --host, 0.0.0.0, --no-auth]
    ports: ["127.0.0.1:10300:10300"]
    volumes: ["./grammars:/grammars:ro", "cache:/cache"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
volumes:
  cache:
