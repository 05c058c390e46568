"""Where a warm process listens, and who may talk to it."""

import os
import socket
import struct

# This environment variable holds a random name, which keeps apart the sockets of different commands.
COMMAND_VARIABLE = "SIMON_WARM_PROCESSES"
STANDARD_STREAMS = (0, 1, 2)
_CREDENTIALS = struct.Struct("iII")  # a process, its user and its group


def address_of(name: str) -> str:
    """Return the address of one of this command's warm processes.

    It is in Linux's abstract namespace, so that a killed command leaves no file behind.
    """
    return f"\0simon-{os.environ[COMMAND_VARIABLE]}-{name}"


def is_same_user(connection: socket.socket) -> bool:
    """Return whether the other end is this user's. Both ends ask, since the address has no permissions."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    _process, user, _group = _CREDENTIALS.unpack(credentials)
    return bool(user == os.geteuid())
