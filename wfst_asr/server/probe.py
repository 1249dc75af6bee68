"""A container's health check: `python -m wfst_asr.server.probe` succeeds if the server on WFST_ASR_PORT answers."""

import os
import sys
from http.client import HTTPConnection

if __name__ == "__main__":
    server = HTTPConnection("127.0.0.1", int(os.environ["WFST_ASR_PORT"]), timeout=10)
    server.request("GET", "/health")
    sys.exit(server.getresponse().status != 200)
