import re
import subprocess
import sys
import time
import urllib.error
import urllib.request

import pytest
from helpers import HOME


class Server:
    """The real command, on a loopback port."""

    def __init__(self, log, program, grammar, options, port=0):
        self._log, self._arguments = log, (program, grammar, options)
        with log.open("w") as file:
            command = [sys.executable, *program, "serve", grammar, "--port", str(port), *options]
            self.process = subprocess.Popen(command, stderr=file)
        self.port = int(self.logged(r"listening on \w+://127.0.0.1:(\d+)\n")[1])

    @property
    def log(self):
        return self._log.read_text()

    def logged(self, pattern):
        for _ in range(2_400):
            if found := re.search(pattern, self.log):
                return found
            assert self.process.poll() is None, self.log
            time.sleep(0.05)
        raise AssertionError(self.log)

    def get(self, path="/", **headers):
        """The status and the text."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", headers=headers)) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0 and not re.search(r'Traceback|File "', self.log), self.log

    def start_again(self):
        self.__init__(self._log, *self._arguments, self.port)


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    servers = []

    def start(*options, grammar=HOME, program=("-m", "wfst_asr")):
        servers.append(Server(tmp_path_factory.mktemp("server") / "log", program, grammar, options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
