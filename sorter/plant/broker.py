"""Logging in to an MQTT broker."""

import contextlib
import ssl
import time
from collections.abc import Iterator
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from sorter.core.errors import SorterError
from sorter.core.settings.plant import MqttSettings
from sorter.core.tls import client_context

_KEEPALIVE_S = 10
_ANSWER_S = 5.0


def address(settings: MqttSettings) -> tuple[str, int]:
    return settings.host or "", settings.port or (8883 if settings.tls else 1883)


def name_of(settings: MqttSettings) -> str:
    return "the MQTT broker at {} port {}".format(*address(settings))


@contextlib.contextmanager
def connected(settings: MqttSettings, client_id: str, will: str | None = None) -> Iterator[Client]:
    """A client for one connection. The broker says "offline" on the topic `will` if it is cut."""
    client, answers = Client(CallbackAPIVersion.VERSION2, client_id), list[ReasonCode]()

    def note(client: Client, data: Any, flags: Any, reason: ReasonCode, properties: Any) -> None:
        answers.append(reason)

    client.on_connect, client.connect_timeout = note, _ANSWER_S
    if settings.username:
        password = settings.password.get_secret_value() if settings.password else None
        client.username_pw_set(settings.username, password)
    if settings.tls:
        client.tls_set_context(client_context(settings.ca_file))
    if will:
        client.will_set(will, "offline", qos=1, retain=True)
    try:
        try:
            client.connect(*address(settings), _KEEPALIVE_S)
            deadline_s = time.monotonic() + _ANSWER_S
            while not answers and time.monotonic() < deadline_s:
                if client.loop(0.1) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                    break
        except ssl.SSLCertVerificationError as error:
            cause = f"has a certificate that is not trusted ({error.verify_message})"
            raise SorterError(f"{name_of(settings)} {cause}") from error
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise SorterError(f"{name_of(settings)} cannot be reached ({cause})") from error
        if not answers:
            raise SorterError(f"{name_of(settings)} does not answer; check its port and TLS")
        if answers[0].is_failure:
            raise SorterError(f"{name_of(settings)} refuses the login ({answers[0]})")
        yield client
    finally:
        if end := client.socket():
            end.close()
