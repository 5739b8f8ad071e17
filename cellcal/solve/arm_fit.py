"""Fit the arm itself: its links, its sag and its joints' curves, with base and tool."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cellcal.arrays import Mask
from cellcal.config.choices import Choices
from cellcal.kinematics.chain import Chain
from cellcal.solve.arm_samples import ArmSamples
from cellcal.solve.estimator import Fit, fit
from cellcal.solve.model import ANGLE_UNIT, Block, Model, Prior, Readings
from cellcal.solve.noise import CURVE_BANDS, EXPECTED, Levels
from cellcal.solve.parameters import chosen
from cellcal.solve.readings.arm import ArmPoses
from cellcal.solve.readings.packed import Packed
from cellcal.solve.screen import agreeing, screened_fit

# This many rows teach the noise levels to about 5%. The others are packed.
TEACHING_ROWS = 300
HASTE = 10.0


def curve_block(joints: int, numbers: int) -> Block:
    """The bands that have no more terms than numbers were measured. With none it is absent."""
    bands = {band: top for band, top in CURVE_BANDS.items() if 2 * joints * top <= numbers}
    limits = bands or dict([min(CURVE_BANDS.items(), key=lambda band: band[1])])
    tops = np.array(list(limits.values()))
    band_of = np.tile(np.repeat(np.searchsorted(tops, np.arange(tops[-1]) + 1), 2), joints)
    spread = {band: (band_of == index).astype(float) for index, band in enumerate(limits)}
    zeros = np.zeros(len(band_of))
    return Block(zeros, zeros + ANGLE_UNIT, free=bool(bands), prior=Prior(zeros, spread))


def arm_blocks(chain: Chain) -> dict[str, Block]:
    """An outside instrument can tell sag from the links, so here it is free."""
    blocks = ArmPoses.at_joints(chain, np.zeros((1, chain.joints))).blocks()
    del blocks["mount_flex"]
    if "sag" in blocks:
        blocks["sag"] = replace(blocks["sag"].believed(1.0, "sag"), free=True)
    return blocks


def teaching_rows(count: int) -> NDArray[np.intp]:
    return np.sort(np.random.default_rng(0).permutation(count)[:TEACHING_ROWS])


@dataclass(frozen=True)
class ArmProblem:
    chain: Chain
    choices: Choices

    def screened(self, samples: ArmSamples, frames: Model, plausible: Mask) -> tuple[Fit, Mask]:
        """The geometry, from the `plausible` ones of the teaching rows, and all the good rows."""
        some = teaching_rows(len(samples))
        model = chosen({**frames, **arm_blocks(self.chain)}, self.choices, strict=False)
        result = screened_fit(model, [samples[some].readings(self.chain)], EXPECTED, [plausible])
        return result, agreeing(result, samples.readings(self.chain).rows(result.values))

    def whole(self, samples: ArmSamples, geometry: Fit) -> Fit:
        """With the curves too, each level learnt from these rows."""
        numbers = geometry.groups[0].residual.shape[1] * (samples.pose_numbers().max() + 1)
        curves = {"joint_curves": curve_block(self.chain.joints, numbers)}
        model, levels = chosen({**geometry.model, **curves}, self.choices), geometry.levels
        if len(samples) > TEACHING_ROWS:
            # The first packing is weighed by noise that still holds the curves.
            rough = self._fit(samples, model, levels, 5 * HASTE)
            model, levels = dict(rough.model), rough.levels
        return self._fit(samples, model, levels, HASTE)

    def extended(self, samples: ArmSamples, earlier: Fit) -> Fit:
        """With more rows than an earlier fit had, whose levels they would hardly change."""
        readings = self._readings(samples, earlier.model, earlier.levels)
        return fit(
            earlier.model, readings, {**EXPECTED, **earlier.levels}, noise="hold", haste=HASTE
        )

    def _fit(self, samples: ArmSamples, model: Model, levels: Levels, haste: float) -> Fit:
        levels = {**EXPECTED, **levels}
        readings = self._readings(samples, model, levels)
        return fit(model, readings, levels, noise="resume", haste=haste)

    def _readings(self, samples: ArmSamples, model: Model, levels: Levels) -> list[Readings]:
        some = teaching_rows(len(samples))
        rest = samples[np.delete(np.arange(len(samples)), some)]
        batches = [batch.readings(self.chain) for batch in rest.batches()]
        packed = [Packed.of(batches, model, {**EXPECTED, **levels})] if batches else []
        return [samples[some].readings(self.chain), *packed]
