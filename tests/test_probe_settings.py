"""The probe's wiring keys, and the speeds that follow from them."""

import pytest
from pydantic import ValidationError

from cellcal.drivers.probes.open import open_probe
from cellcal.errors import BadInput
from cellcal.sim.servers.serial_probe import SerialProbe
from tests.device_bench import Bench, probe_settings

TEXT = {"wiring": "text", "period_ms": 20, "triggered_pattern": "hit", "clear_pattern": "ok"}


@pytest.mark.parametrize(
    ("keys", "delay_ms", "stoppable_mm_s"),
    [
        ({}, 60, 40),
        ({"wiring": "modem-line"}, 60, 40),
        ({"wiring": "controller-input", "input": 16}, 60, 40),
        ({"wiring": "marlin"}, 140, 21.2),
        ({"wiring": "grbl"}, 240, 13.0),
        ({"wiring": "grbl", "period_ms": 200}, 440, 7.2),
        ({"delay_ms": 150}, 150, 20),
    ],
)
def test_the_delay_and_so_the_speed_follow_the_wiring(keys, delay_ms, stoppable_mm_s):
    settings = probe_settings(**keys)
    assert 1000 * settings.delay == pytest.approx(delay_ms)
    assert 1000 * settings.stoppable_speed == pytest.approx(stoppable_mm_s, abs=0.05)
    assert settings.period < settings.silence_limit < settings.delay


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"wiring": "grbl", "delay_ms": 60}, "delay_ms at least 175"),
        ({"wiring": "grbl", "period_ms": 20}, "period_ms at least 100"),
        ({"line": "dsr"}, 'line only with wiring = "modem-line"'),
        ({"triggered_when": "high"}, "triggered_when only with"),
        ({"wiring": "controller-input"}, "should have input"),
        ({"wiring": "controller-input", "input": 8}, "0 to 7, or 16 or 17"),
        ({"wiring": "text"}, "clear_pattern and period_ms and triggered_pattern"),
        (TEXT | {"clear_pattern": ".+"}, "not any line"),
        (TEXT | {"clear_pattern": "0?"}, "not any line"),
        (TEXT | {"clear_pattern": "hit"}, "differs"),
        (TEXT | {"triggered_pattern": "("}, "regular expression"),
    ],
)
def test_keys_that_cannot_be_right_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        probe_settings(**keys)


def test_a_probe_without_a_port_is_refused():
    with pytest.raises(BadInput, match=r"Set probe\.port"), open_probe(probe_settings()):
        pass


def test_the_probe_is_served_on_loopback_only():
    with pytest.raises(BadInput, match="loopback"):
        SerialProbe(Bench("park").live, "0.0.0.0")


def test_the_served_probe_takes_one_client_after_another():
    with SerialProbe(Bench("park").live, "127.0.0.1") as server:
        for deflected in (False, True):
            server.deflect(deflected)
            with open_probe(probe_settings(**server.settings)) as probe:
                assert probe.read().triggered == deflected
