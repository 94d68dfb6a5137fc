"""Messages between the line and the gate process. Neither side ever waits for the other."""

import json
import socket
from typing import Any

_MOST_UNSENT_BYTES = 1 << 20


class Channel:
    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self.socket = end
        self.is_open = True
        self._unsent = self._unread = b""

    def send(self, *message: object) -> None:
        self._unsent += json.dumps(message).encode() + b"\n"
        try:
            self._unsent = self._unsent[self.socket.send(self._unsent) :]
        except BlockingIOError:
            self.is_open &= len(self._unsent) < _MOST_UNSENT_BYTES
        except OSError:
            self.is_open, self._unsent = False, b""

    def receive(self) -> list[list[Any]]:
        try:
            data = self.socket.recv(1 << 16)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        self.is_open &= bool(data)
        *lines, self._unread = (self._unread + data).split(b"\n")
        return [json.loads(line) for line in lines]
