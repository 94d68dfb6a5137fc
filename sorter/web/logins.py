"""Who may use the console."""

import math
import secrets
import threading
import time
from collections import deque
from pathlib import Path

from sorter.store.credentials import Credentials, read_credentials

SESSION_S = 7 * 24 * 3600
_MOST_SESSIONS = 200
_WINDOW_S = 60.0
_GUESSES_EACH, _GUESSES_ALL = 5, 30  # in that window


class TooManyGuessesError(Exception):
    pass


class Logins:
    """Sessions end with the process, and when the password changes."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._sessions: dict[str, tuple[str, float]] = {}
        self._guesses: deque[tuple[float, str]] = deque(maxlen=_GUESSES_ALL)
        self._guard = threading.Lock()

    def credentials(self) -> Credentials | None:
        return read_credentials(self._data)

    def log_in(self, client: str, password: str) -> str | None:
        """A new session, or None for a wrong password."""
        with self._guard:
            now_s, credentials = time.monotonic(), self.credentials()
            recent = [who for when_s, who in self._guesses if now_s - when_s < _WINDOW_S]
            if len(recent) >= _GUESSES_ALL or recent.count(client) >= _GUESSES_EACH:
                raise TooManyGuessesError
            if credentials is None or not credentials.has_password(password):
                self._guesses.append((now_s, client))
                return None
            session = secrets.token_urlsafe(32)
            kept = list(self._sessions.items())[1 - _MOST_SESSIONS :]
            self._sessions = dict(kept) | {session: (credentials.salt, now_s + SESSION_S)}
            return session

    def log_out(self, session: str) -> None:
        with self._guard:
            self._sessions.pop(session, None)

    def is_open(self, session: str, credentials: Credentials) -> bool:
        salt, until_s = self._sessions.get(session, ("", -math.inf))
        return salt == credentials.salt and time.monotonic() < until_s
