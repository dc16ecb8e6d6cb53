import json
import resource
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import InputError
from engine.record import events as ev
from engine.record import journal as journal_module
from engine.record.journal import JOURNAL, decode, encode

amounts = st.floats(0, 1e12)
texts = st.text(st.characters(), max_size=30)
events = st.one_of(
    st.builds(ev.Received, texts, texts, st.none(), amounts, texts, st.integers(0), texts, texts),
    st.builds(ev.BudgetSet, amounts),
    st.builds(ev.PriceSet, texts, amounts),
    st.builds(ev.SettingsChanged, st.fixed_dictionaries({"horizon": st.integers(1, 9)})),
    st.builds(ev.Failed, texts),
    st.sampled_from([ev.Paused(), ev.Resumed(), ev.StopAsked()]),
)


def result(name, cost=10.0):
    return ev.Received(name, name, None, cost, "readings.npz", 3, note="line\nbreak ☃")


@given(events, st.integers(2, 10**6))
def test_an_event_is_one_line_of_json_that_reads_back(event, number):
    line = encode(event, number)
    assert line.count(b"\n") == 1
    assert json.loads(line)["n"] == number
    assert decode(line[:-1], number) == event


@given(st.lists(events, max_size=8))
def test_a_writer_a_follower_and_a_replay_agree(make_bare_run, happened):
    run = make_bare_run()
    writer, follower = run.journal(), run.journal()
    for event in happened:
        writer.append(event)
        follower.catch_up()
    assert writer.state == follower.state == run.state()
    assert [replace(event, at=0.0) for event in run.state().events[1:]] == happened


def test_a_cut_at_any_byte_of_the_last_record_drops_only_that_record(bare_run):
    file, journal = bare_run.path / JOURNAL, bare_run.journal()
    journal.append(result("a"))
    whole = file.stat().st_size
    journal.append(result("b"))
    content = file.read_bytes()
    for cut in range(whole, len(content)):
        file.write_bytes(content[:cut])
        assert bare_run.state().spent == 10
        bare_run.journal().append(ev.Paused())
        assert [type(event) for event in bare_run.state().events] == [ev.Started, ev.Received, ev.Paused]


def test_a_last_record_whose_start_never_reached_the_disk_is_torn(bare_run):
    with (bare_run.path / JOURNAL).open("ab") as file:
        file.write(bytes(40) + encode(result("a"), 2)[40:])
    assert bare_run.state().spent == 0


def test_damage_at_any_other_byte_is_reported_and_left_alone(bare_run):
    file, journal = bare_run.path / JOURNAL, bare_run.journal()
    journal.append(result("a"))
    journal.append(result("b"))
    content = file.read_bytes()
    for place in range(len(content) - 1):
        damaged = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        file.write_bytes(damaged)
        line = content[:place].count(b"\n") + 1
        with pytest.raises(InputError, match=f"{JOURNAL}, line {line} is damaged"):
            bare_run.state()
        assert file.read_bytes() == damaged


@pytest.mark.parametrize("order", [(0, 2), (0, 1, 1, 2), (0, 2, 1), (1, 2)])
def test_a_missing_repeated_or_moved_record_is_damage(bare_run, order):
    file, journal = bare_run.path / JOURNAL, bare_run.journal()
    journal.append(result("a"))
    journal.append(result("b"))
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(lines[index] for index in order))
    with pytest.raises(InputError, match="missing or out of order"):
        bare_run.state()


def test_a_newer_record_is_refused(bare_run, monkeypatch):
    with monkeypatch.context() as future, (bare_run.path / JOURNAL).open("ab") as file:
        future.setattr(journal_module, "VERSION", journal_module.VERSION + 1)
        file.write(encode(ev.Paused(), 2))
    with pytest.raises(InputError, match="line 2 was written by a newer"):
        bare_run.state()


def test_a_full_disk_leaves_the_journal_and_the_state_as_they_were(bare_run):
    file, journal = bare_run.path / JOURNAL, bare_run.journal()
    before, limit = file.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 20, limit[1]))
    try:
        with pytest.raises(OSError, match=JOURNAL):
            journal.append(result("a"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert (file.read_bytes(), journal.state.spent) == (before, 0)
    journal.append(result("a"))
    assert bare_run.state().spent == 10


def test_money_is_summed_in_exact_decimals(bare_run):
    journal = bare_run.journal()
    for event in (ev.BudgetSet(0.3), result("a", 0.1), result("b", 0.2)):
        journal.append(event)
    assert (journal.state.spent, journal.state.left) == (0.3, 0)
