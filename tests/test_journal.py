"""A run's journal and folder, through crashes, full disks and editors."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest

from cellcal.errors import BadInput
from cellcal.records import storage
from cellcal.records.cell import Cell
from cellcal.records.journal import Sample
from cellcal.records.run import Run
from tests.watch_support import ARM

SAMPLE = Sample("contact", "tcp", "", 0.0, np.zeros(6), np.eye(4))


@pytest.fixture
def cell(tmp_path):
    (tmp_path / "taught.toml").write_text("format = 1\n")
    return Cell.create(tmp_path, {})


@pytest.fixture
def run(cell):
    run = Run.start(cell, "calibrate", ARM)
    for name in "abc":
        run.record(replace(SAMPLE, name=name))
    return run


def names(run):
    return "".join(sample.name for sample in Run(run.folder).samples)


def rewrite(run, change):
    path = run.folder / "journal.jsonl"
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (lambda whole: whole, "abc"),
        (lambda whole: whole[:-2], "ab"),
        (lambda whole: whole + b'{"name":"\xc2', "abc"),
        (lambda whole: whole + bytes(100), "abc"),
        (lambda whole: whole[:20], ""),
        (lambda whole: whole.strip(), "abc"),
        (lambda whole: whole + b"\n", "abc"),
        (lambda whole: b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n"), "abc"),
    ],
    ids=["whole", "torn", "torn in a letter", "zeros", "first torn", "no end", "blank", "Windows"],
)
def test_every_whole_sample_is_kept_and_more_can_follow(run, change, kept):
    rewrite(run, change)
    assert names(run) == kept
    again = Run(run.folder)
    again.reopen()
    again.record(replace(SAMPLE, name="d"))
    assert names(run) == kept + "d"


def test_other_damage_is_refused_by_its_line(run):
    rewrite(run, lambda whole: whole.replace(b'"b"', b'"b'))
    with pytest.raises(BadInput, match=r"journal\.jsonl, line 2 "):
        names(run)


def test_a_sample_is_on_the_disk_before_the_run_goes_on(run, monkeypatch):
    path, synced = run.folder / "journal.jsonl", []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(path.read_bytes()))
    run.record(replace(SAMPLE, name="d"))
    assert json.loads(synced[-1].splitlines()[-1])["name"] == "d"


def refuse(*_):
    raise BadInput("disk-failed", "")


def test_a_sample_that_the_disk_refused_does_not_count(run, monkeypatch):
    monkeypatch.setattr(storage, "append", refuse)
    with pytest.raises(BadInput):
        run.record(SAMPLE)
    assert len(run.samples) == 3


def test_a_run_that_could_not_be_begun_leaves_none_that_does_not_open(cell, monkeypatch):
    monkeypatch.setattr(storage, "to_json", lambda *_, **__: refuse())
    with pytest.raises(BadInput):
        Run.start(cell, "calibrate", ARM)
    assert not list(cell.folder.glob("runs/[!.]*"))


def test_no_image_replaces_another(run):
    first = run.store_image(np.zeros((2, 2), np.uint8))
    run.record(replace(SAMPLE, kind="view", stage="test", image=first))
    assert run.store_image(np.ones((2, 2), np.uint8)) != first


def test_a_sample_that_is_handed_on_keeps_its_corners_and_names_the_run_that_took_it(cell, run):
    run.record(replace(SAMPLE, kind="view", corners_px=[(7, 100.0, 20.0)]))
    second, third = (Run.start(cell, "verify", ARM) for _ in range(2))
    second.adopt(run, run.samples[-1:], cell.config.board.spec)
    third.adopt(second, second.samples, cell.config.board.spec)
    for later in second, third:
        (sample,) = Run(later.folder).samples
        assert (sample.source, sample.corners_px) == (run.folder.name, [(7, 100, 20)])


def test_a_rehearsal_in_a_real_cell_is_marked_as_simulated(cell, run):
    assert (run.info.simulated, Run.start(cell, "dry-run", ARM).info.simulated) == (False, True)
