"""On PYTHONPATH, this keeps a framework's telemetry, price lists and hosted models from being reached by a test."""

import sys

LOOPBACK = ("127.0.0.1", "localhost", "::1", b"127.0.0.1", None)


def keep_on_loopback(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOOPBACK:
        raise OSError(f"tests stay on loopback, and {host} is not")


sys.addaudithook(keep_on_loopback)
