"""A broker that speaks only MQTT 3.1.1."""

import json
import socket
import struct

from sorter.plant.mqtt import MqttLink
from sorter.station.controls import Controls
from tests.virtual import VirtualRig

CONNECT, PUBLISH = 1, 3
ACCEPTED, WRONG_VERSION = b"\x20\x02\x00\x00", b"\x20\x02\x00\x01"


def packets(end):
    """The kind and body of each."""
    file = end.makefile("rb")
    while head := file.read(1):
        length, shift = 0, 0
        while (byte := file.read(1)[0]) & 128:
            length, shift = length | (byte & 127) << shift, shift + 7
        yield head[0] >> 4, file.read(length | byte << shift)


def test_it_is_spoken_to_in_its_own_version_and_no_empty_command_is_obeyed(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        rig = VirtualRig(tmp_path, monkeypatch)
        port = listener.getsockname()[1]
        rig.configure(mqtt={"host": "127.0.0.1", "port": port, "name": "x", "commands": True})
        station = rig.start(health="waiting")._station
        rig.ask("set_lot", name="A")
        (link := MqttLink(station, Controls(station))).start()
        try:
            for version, answer in ((5, WRONG_VERSION), (4, ACCEPTED)):
                (end := listener.accept()[0]).settimeout(30)
                kind, body = next(received := packets(end))
                assert (kind, body[6]) == (CONNECT, version)
                end.sendall(answer)
            answers = (b for kind, b in received if kind == PUBLISH and b"/answer" in b)
            for payload, lot in ((b"", "A"), (b" ", "")):
                body = struct.pack(">H", len(topic := b"sorter/x/command/lot")) + topic + payload
                end.sendall(bytes([PUBLISH << 4, len(body)]) + body)
                told = json.loads(b"{" + next(answers).partition(b"{")[2])
                assert (told["ok"], station.state.lot) == (bool(payload), lot)
        finally:
            link.close()
            rig.kill()
