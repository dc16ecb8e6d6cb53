import os

import numpy as np
import pytest

from engine.kernel import cache
from engine.kernel.build import kernel
from engine.kernel.flow import FLOATS
from engine.model.expr import symbol

written = []


def store_number(number, out):
    written.append(number)
    out[0] = number


def compiles_afresh(number):
    """Whether a new process would have to write the kernel. Either way it must get the right one."""
    written.clear()
    out = np.zeros(1)
    kernel(FLOATS)(store_number).compile(number)(out)
    assert out[0] == number
    return bool(written)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EDEN_CACHE_DIR", str(tmp_path / "cache"))


def test_a_kernel_is_written_once_for_each_content():
    assert [compiles_afresh(number) for number in (1.0, 1.0, 2.0, 1.0)] == [True, False, True, False]
    assert cache.folder().stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:200] + b"?" + b[201:]])
def test_a_damaged_entry_is_replaced(damage):
    compiles_afresh(1.0)
    (entry,) = cache.folder().iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compiles_afresh(1.0), compiles_afresh(1.0)] == [True, False]


def test_an_entry_under_another_name_is_not_used():
    cache.write("a", b"code")
    (cache.folder() / "a").rename(cache.folder() / "b")
    assert cache.read("b") is None


def test_what_others_could_have_written_is_not_used(monkeypatch):
    compiles_afresh(1.0)
    next(cache.folder().iterdir()).chmod(0o666)
    assert compiles_afresh(1.0)
    cache.folder().chmod(0o777)
    assert compiles_afresh(1.0)
    cache.folder().chmod(0o700)
    assert not compiles_afresh(1.0)
    someone_else = os.getuid() + 1
    cache.folder().rename(cache.folder().with_name(f"kernels-{someone_else}"))
    monkeypatch.setattr(os, "getuid", lambda: someone_else)
    assert compiles_afresh(1.0)


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "cache").write_text("a file, where a folder should be")
    assert [compiles_afresh(1.0), compiles_afresh(1.0)] == [True, True]


def test_the_cache_does_not_grow_for_ever(monkeypatch):
    monkeypatch.setattr(cache, "MOST_FILES", 4)
    for key in "abcdefghij":
        cache.write(key, b"code")
    assert 0 < len(list(cache.folder().iterdir())) <= 4


def test_fingerprints_tell_close_contents_apart():
    a, b = symbol("a"), symbol("b")
    contents = [[a - b], [b - a], [a, b], [b, a], [a, b, a], [[a], b], [a * 0.1], [a * (0.1 + 2e-17)], 1, 1.0]
    assert len({cache.fingerprint(content) for content in contents}) == len(contents)
