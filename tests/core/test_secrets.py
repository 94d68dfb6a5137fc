"""A password is read as it was typed, or refused without being shown."""

import contextlib
import string
import traceback

import pytest

from sorter.core.errors import SorterError
from sorter.core.settings import Settings
from sorter.core.settings.loading import load_settings, validated
from sorter.plant.stations import read_addresses

SECRET = "Xq7zK"
LAYOUTS = {
    "last": "mqtt:\n  host: a\n  username: u\n  password{}\n",
    "first": "mqtt:\n  password{}\n  host: a\n  username: u\n",
    "indented": "mqtt:\n  host: a\n  username: u\n    password{}\n",
    "braces": "mqtt: {{host: a, username: u, password{}}}\n",
    "token": "stations:\n  - url: http://a\n    token{}\n",
    "token in braces": "stations:\n  - {{url: 'http://a', token{}}}\n",
}
TYPED = [
    *(form.format(sign, SECRET) for sign in string.punctuation for form in ("{}{}", "a{}{}")),
    *(f"{sign}{sign}{SECRET}" for sign in "!#&"),
    *(f"a #{SECRET}", f"a: {SECRET}", f"!a {SECRET}", f"!a!{SECRET}", f"!%{SECRET}"),
    *("007", "1e3", "0x1F", "1_0", "no", "null", "~", "|", ">", "=", "2027-13-45"),
]


def read(tmp_path, layout, rest):
    (file := tmp_path / "file.yaml").write_text(LAYOUTS[layout].format(rest))
    secret = (
        read_addresses(file)[0].token if "token" in layout else load_settings(file).mqtt.password
    )
    return secret and secret.get_secret_value()


@contextlib.contextmanager
def refusals_show_nothing():
    try:
        yield
    except SorterError as error:
        assert SECRET not in "".join(traceback.format_exception(error, limit=0))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_whatever_is_typed_is_read_whole_or_refused_unseen(tmp_path, layout):
    for typed in TYPED:
        with refusals_show_nothing():
            assert read(tmp_path, layout, f": {typed}") == typed


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("between", [":", "=", " ", " = ", ":\xa0", ":\t", "; ", ":'"])
def test_a_slip_after_the_key_is_refused_unseen(tmp_path, layout, between):
    if layout == "indented" and ":" not in between:
        between = f":{between}"  # else it is a user name on two lines
    with pytest.raises(SorterError, match=r"line \d") as refusal:
        read(tmp_path, layout, between + SECRET)
    assert SECRET not in str(refusal.value)


def test_quotes_keep_any_password_and_a_comment_may_follow(tmp_path):
    for typed in TYPED:
        quoted = typed.replace("'", "''")
        assert read(tmp_path, "last", f": '{quoted}' #note") == typed
    assert read(tmp_path, "last", f": {SECRET}  # a note") == SECRET
    with pytest.raises(SorterError, match="would not be read as typed"):
        read(tmp_path, "last", r': "new\ton"')


def test_a_dictionary_and_an_address_in_the_wrong_place_show_no_password(sorter):
    for mqtt in ({"host": "a", "password": SECRET}, {f"password:{SECRET}": None}):
        with pytest.raises(SorterError, match="mqtt") as refusal:
            validated(Settings, {"mqtt": mqtt}, "settings")
        assert SECRET not in "".join(traceback.format_exception(refusal.value, limit=0))
    told = sorter("restore", f"rtsp://admin:{SECRET}@camera/stream", ok=False).stderr
    assert "camera/stream" in told and SECRET not in told
