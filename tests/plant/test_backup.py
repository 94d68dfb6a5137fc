"""Backing a station up, and restoring it."""

import json
import random
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from sorter.core.errors import SorterError
from sorter.core.settings.loading import load_settings
from sorter.service.moving import back_up, restore
from sorter.store.backup import entries, note_settings_file
from sorter.store.credentials import read_credentials, set_password
from sorter.store.state import State, write_state
from sorter.teaching.recipes import Recipes
from tests.cli.test_commands import film
from tests.drawing import examples


@pytest.fixture
def small(tmp_path):
    """A backup of a few small files, and a station that it might replace."""
    write_state(tmp_path / "old", State(lot="old"))
    write_state(tmp_path / "new", State(lot="new"))
    (tmp_path / "new.yaml").write_text("camera: {fps: 20}")
    back_up(tmp_path / "small.zip", tmp_path / "new", tmp_path / "new.yaml")
    return tmp_path / "small.zip"


def files(folder):
    return {entry.name: entry.read_bytes() for entry in entries(folder)}


def test_a_restored_station_gives_the_same_decisions_and_reports(sorter, tmp_path):
    data, config, twin = tmp_path / "data", tmp_path / "line.yaml", tmp_path / "twin"
    config.write_text(
        "belt: {mm_per_px: 1}\ngates: [{name: a, pin: 17, distance_mm: 400}]\n"
        "routes: [{class: pear, gate: a}]\nmqtt: {host: broker, username: a, password: 007}"
    )
    scale = {"gate": None, "key": "mm_per_px", "value": 1.4, "replaces": 1}
    data.mkdir()
    (data / "station.json").write_text(json.dumps({"format": 1, "calibration": [scale]}))
    set_password(data, "a long pass phrase")
    note_settings_file(data, config)
    sorter("learn", "pear", "--source", film(tmp_path / "pears.mp4", "pear", 6))
    replay = "run", "--source", film(tmp_path / "more.mp4", "pear", 4), "--json"
    decisions = sorter(*replay, "--record", "--config", config).stdout
    assert '"fired"' in decisions

    file = tmp_path / "line.zip"
    assert "only you may read it" in sorter("backup", file).stdout
    assert file.stat().st_mode & 0o777 == 0o600
    settings = json.loads(sorter("restore", file, "--data", twin, "--json").stdout)["settings"]
    assert sorter(*replay, "--data", twin, "--config", settings).stdout == decisions
    assert sorter("report", "--json", "--data", twin).stdout == sorter("report", "--json").stdout
    assert read_credentials(twin) == read_credentials(data)
    assert load_settings(twin / "sorter.yaml").mqtt.password.get_secret_value() == "007"


def test_what_a_writer_has_committed_is_in_the_backup_and_no_passing_file_is(tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "later").mkdir()
    for name in ("later/kept", "sorter.lock", ".1.unfinished", "damaged-1-history.sqlite"):
        (data / name).write_text("x")
    with closing(sqlite3.connect(data / "own.sqlite", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 AS n")
        db.executescript("BEGIN; INSERT INTO t VALUES (2)")
        for _ in range(2):
            contents, _ = back_up(data / "b.zip", data, None)
    assert set(contents.sizes) == {"data/later/kept", "data/own.sqlite"}
    restore(data / "b.zip", tmp_path / "twin", tmp_path / "twin.yaml", False)
    with closing(sqlite3.connect(tmp_path / "twin" / "own.sqlite")) as db:
        assert db.execute("SELECT n FROM t").fetchall() == [(1,)]
    with pytest.raises(SorterError, match="is no backup"):
        back_up(data / "own.sqlite", data, None)


def test_nothing_is_replaced_unless_told_and_then_it_is_kept(small, tmp_path):
    old, config = tmp_path / "old", tmp_path / "old.yaml"
    Recipes(old).add_examples(examples())
    config.write_text("{}")
    before = files(old)
    for folder in (old, tmp_path / "empty"):
        with pytest.raises(SorterError, match="--force"):
            restore(small, folder, config, False)
    assert (files(old), config.read_text()) == (before, "{}")
    old.chmod(0o2770)
    _, kept = restore(small, old, config, True)
    assert files(old) == files(tmp_path / "new") and "fps" in config.read_text()
    assert [file.stat().st_mode & 0o777 for file in (old / "station.json", config)] == [
        0o660,
        0o640,
    ]
    assert (kept / "settings" / "old.yaml").read_text() == "{}"
    shutil.rmtree(kept / "settings")
    assert files(kept) == before


def test_a_certificate_beside_the_settings_comes_along_and_one_elsewhere_is_named(small, tmp_path):
    (etc := tmp_path / "etc").mkdir()
    (etc / "line.pem").write_text("certificate")
    console = {"certificate_file": str(etc / "line.pem"), "key_file": str(tmp_path / "line.key")}
    (etc / "line.yaml").write_text(json.dumps({"console": console}))
    assert back_up(small, tmp_path / "new", etc / "line.yaml")[1] == [tmp_path / "line.key"]
    shutil.rmtree(etc)
    restore(small, tmp_path / "twin", etc / "line.yaml", False)
    assert (etc / "line.pem").read_text() == "certificate"


@pytest.mark.parametrize(
    ("name", "text", "changes", "cause"),
    [
        ("data/../out", "", {}, "list of files"),
        ("/data/out", "", {}, "list of files"),
        ("beside//out", "", {}, "list of files"),
        ("data/a", "", {"format": 2}, "newer sorter"),
        ("data/a", "", {"sizes": {"data/a": 10**18}}, "are free"),
        ("data/a", "longer than it says", {"sizes": {"data/a": 1}}, "damaged"),
        ("data/station.json", '{"format": 99}', {}, "newer sorter"),
        ("data/recipes.sqlite", "no database" * 20, {}, "damaged"),
        ("settings.yaml", "unheard_of: 1", {}, "unknown key"),
    ],
)
def test_a_backup_that_cannot_be_used_changes_nothing(small, tmp_path, name, text, changes, cause):
    with zipfile.ZipFile(small, "w") as archive:
        archive.writestr(name, text)
        contents = {"format": 1, "made": "2027-01-01T00:00:00Z", "sizes": {name: len(text)}}
        archive.writestr("backup.json", json.dumps(contents | changes))
    before = files(tmp_path / "old")
    with pytest.raises(SorterError, match=cause):
        restore(small, tmp_path / "old", tmp_path / "old.yaml", True)
    assert files(tmp_path / "old") == before and not list(tmp_path.rglob("out"))


def test_a_damaged_backup_restores_whole_or_not_at_all(small, tmp_path):
    noise, whole, refused = random.Random(0), small.read_bytes(), 0
    for turn in range(150):
        damaged = bytearray(whole[: noise.choice([len(whole)] * 5 + [noise.randrange(1, 500)])])
        damaged[noise.randrange(len(damaged))] = noise.randrange(256)
        small.write_bytes(damaged)
        twin, config = tmp_path / f"{turn}", tmp_path / f"{turn}.yaml"
        try:
            restore(small, twin, config, False)
        except SorterError:
            refused += 1
            assert not entries(twin) and not config.exists()
        else:
            assert files(twin) == files(tmp_path / "new") and "20" in config.read_text()
    assert refused > 50


@pytest.mark.parametrize("line", ['password: "hidden', "password: hidden: x", "password: @hidden"])
def test_a_slip_in_the_settings_does_not_print_the_password(tmp_path, line):
    (tmp_path / "line.yaml").write_text(f"mqtt:\n  host: a\n  {line}\n")
    with pytest.raises(SorterError, match="line 3") as refusal:
        load_settings(tmp_path / "line.yaml")
    assert "hidden" not in str(refusal.value)
