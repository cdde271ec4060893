"""A host: `mcpgw connect` on one end of a socket pair, and a Wire on the other."""

import os
import signal
import socket
import subprocess

from mcpgw import launch
from tests.support.project import MCPGW, alive, eventually
from tests.support.wire import Wire


class Host(Wire):
    def __init__(self, project, *arguments, **options):
        ours, theirs = socket.socketpair()
        with theirs:
            options = {"env": project.env, "cwd": project.folder, **options}
            self.process = subprocess.Popen([MCPGW, "connect", *arguments], stdin=theirs, stdout=theirs, **options)
        super().__init__(ours)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()


def kill_daemon(project):
    pid = project.pid
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not alive(pid) and not runs(project))


def runs(project):
    if connection := launch.dial(project.location):
        connection.close()
    return connection is not None
