"""The simulated arm and probe as functions of time, whichever clock or protocol drives them."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from cellcal.arrays import Array
from cellcal.config.settings import BRAKING
from cellcal.sim.physics import reported_flange, true_flange
from cellcal.sim.referee import Referee
from cellcal.sim.world import World

# After a move the arm rings, by as far as it would go in this time at its peak speed.
RING_SIZE, RING_HZ, RING_DECAY = 0.002, 9.0, 0.09
SAMPLE_STEP = 0.003
SPEED_SLACK = 1.001


@dataclass(frozen=True)
class _Motion:
    """A straight move in joint space. Progress along it runs from 0 to 1."""

    start: Array
    end: Array
    phases: tuple[tuple[float, float, float, float], ...]  # time, progress, rate, acceleration
    acceleration: float
    length: float  # that the tip travels
    slack: tuple[Array, Array]  # true joints less reported ones, before and after
    grid: Array  # values of progress, for the next
    overpush: Array  # how far the stylus is deflected beyond where it trips
    latency: float
    incident: tuple[float, str] | None

    @property
    def ends_at(self) -> float:
        return self.phases[-1][0]

    def progress(self, time: float) -> tuple[float, float]:
        """How far along, and how fast."""
        for began, progress, rate, acceleration in reversed(self.phases):
            if time >= began:
                elapsed = time - began
                return progress + (
                    rate + acceleration * elapsed / 2
                ) * elapsed, rate + acceleration * elapsed
        return 0.0, 0.0

    def slack_at(self, progress: Array) -> Array:
        """The gears take up their new play in the first tenth of a move."""
        before, after = self.slack
        return np.asarray(before + np.minimum(10 * progress, 1)[..., None] * (after - before))


class Machine:
    def __init__(self, world: World, joints: Array, random: np.random.Generator) -> None:
        self.world = world
        self._random, self._referee = random, Referee(world)
        self._motions: deque[_Motion] = deque(maxlen=3)
        self._incident: str | None = None
        self._begin(-1e3, joints, joints, np.zeros(6), 1.0, 1.0)

    def move(self, time: float, target: Array, speed: float, acceleration: float) -> None:
        """Start a move at `time`. The last one must have ended."""
        last = self._motions[-1]
        if time < last.ends_at:
            self._incident = self._incident or "a move was commanded during another"
        if self.incident(time) is None:
            progress = np.array(last.progress(time)[0])
            start = last.start + progress * (last.end - last.start)
            self._begin(time, start, target, last.slack_at(progress), speed, acceleration)

    def stop(self, time: float) -> None:
        motion = self._motions[-1]
        if time < motion.ends_at:
            progress, rate = motion.progress(time)
            braking = max(motion.acceleration, BRAKING / motion.length)
            halt = (time + rate / braking, progress + rate**2 / (2 * braking), 0.0, 0.0)
            before = tuple(phase for phase in motion.phases if phase[0] < time)
            self._motions[-1] = replace(
                motion, phases=(*before, (time, progress, rate, -braking), halt)
            )

    def moving(self, time: float) -> bool:
        return time < self._motions[-1].ends_at

    def incident(self, time: float) -> str | None:
        """What has gone wrong by this time. Once it has, the arm stops and takes no more moves."""
        motion = self._motions[-1]
        if (
            self._incident is None
            and motion.incident
            and motion.progress(time)[0] > motion.incident[0]
        ):
            self._incident = motion.incident[1]
            self.stop(time)
        return self._incident

    def joints(self, time: float) -> Array:
        """As the encoders report them."""
        motion = self._motion_at(time)
        joints = motion.start + motion.progress(time)[0] * (motion.end - motion.start)
        for past in self._motions:
            if 0 < (since := time - past.ends_at) < 15 * RING_DECAY:
                swing = np.exp(-since / RING_DECAY) * np.sin(2 * np.pi * RING_HZ * since)
                peak_rate = max(phase[2] for phase in past.phases)
                joints = joints + RING_SIZE * swing * peak_rate * (past.end - past.start)
        return np.asarray(joints)

    def reported_flange(self, time: float) -> Array:
        return reported_flange(self.world.arm, self.joints(time))

    def true_flange(self, time: float) -> Array:
        motion = self._motion_at(time)
        slack = motion.slack_at(np.array(motion.progress(time)[0]))
        return true_flange(self.world.arm, self.joints(time) + slack)

    def triggered(self, time: float) -> bool:
        """What the probe's line says, which is late."""
        time -= self._motion_at(time).latency
        motion = self._motion_at(time)
        pushed = np.interp(motion.progress(time)[0], motion.grid, motion.overpush) > 0
        return bool(pushed) and self.world.probe.alive

    def _motion_at(self, time: float) -> _Motion:
        started = (motion for motion in reversed(self._motions) if motion.phases[0][0] <= time)
        return next(started, self._motions[0])

    def _begin(
        self, time: float, start: Array, end: Array, slack: Array, speed: float, acceleration: float
    ) -> None:
        arm, probe, random = self.world.arm, self.world.probe, self._random
        turn = max(float(np.abs(end - start).max()), 1e-9)
        acceleration /= turn
        peak = min(speed / turn, np.sqrt(acceleration))
        ramp, ramped = peak / acceleration, peak**2 / (2 * acceleration)
        braking_at = time + ramp + (1 - 2 * ramped) / peak
        phases = (
            (time, 0.0, 0.0, acceleration),
            (time + ramp, ramped, peak, 0.0),
            (braking_at, 1 - ramped, peak, -acceleration),
            (braking_at + ramp, 1.0, 0.0, 0.0),
        )
        overhang = np.abs(arm.factory_dh[:, 2]).sum() + probe.tip[2]
        grid = np.linspace(0, 1, 21 + int(overhang * np.linalg.norm(end - start) / SAMPLE_STEP))
        latency = max(0.0, random.normal(probe.latency, probe.latency_jitter))
        slacks = slack, random.normal(0, arm.joint_noise, 6)
        motion = _Motion(start, end, phases, acceleration, 1.0, slacks, grid, grid, latency, None)

        path = start + grid[:, None] * (end - start)
        review = self._referee.review(path + motion.slack_at(grid))
        x, y, z = review.normal.T
        sideways = probe.side_pre_travel * (1 + probe.lobing * np.cos(3 * np.arctan2(y, x)))
        pre_travel = np.hypot(sideways * np.hypot(x, y), probe.axial_pre_travel * z)
        overpush = review.depth - pre_travel - random.normal(0, probe.noise)

        rate = np.minimum(peak, np.sqrt(2 * acceleration * np.minimum(grid, 1 - grid)))
        # The noise of the joints is no motion, but over a short step it would look like one.
        steady = grid >= 0.1
        faults = {
            "the stylus was pushed past its overtravel": review.depth > probe.overtravel,
            "the stylus was in contact above probing speed": steady
            & (review.depth > 0)
            & (rate * review.tip_rate > probe.contact_speed_limit),
            "the arm went over the speed limit": steady
            & (rate * review.fastest_rate > SPEED_SLACK * arm.speed_limit),
        }
        found = [(int(where.argmax()), what) for what, where in faults.items() if where.any()]
        first = min([*found, review.collision] if review.collision else found, default=None)
        incident = (float(grid[first[0]]) - 1e-9, first[1]) if first else None
        length = max(float(np.median(review.tip_rate)), 1e-9)
        self._motions.append(replace(motion, length=length, overpush=overpush, incident=incident))
