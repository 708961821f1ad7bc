"""Three classic control tasks as simulators, with the constants and time limits of Gymnasium's."""

import math

from torchq.kernel.draws import Random
from torchq.sources.simulator.simulator import Simulator

GRAVITY = 9.8
Pair = tuple[float, float]
Four = tuple[float, float, float, float]

LEFT_WALL = -1.2
RIGHT_WALL = 0.6
HILL_TOP = 0.5
TOP_SPEED = 0.07
ENGINE = 0.001
SLOPE = 0.0025

TRACK = 2.4  # from its middle to an end
FALLEN = 12 * 2 * math.pi / 360
PUSH = 10.0
POLE_MASS = 0.1
TOTAL_MASS = 1.1
HALF_POLE = 0.5
TICK = 0.02  # seconds

SWING_TICK = 0.2
TOP_SPINS = 4 * math.pi, 9 * math.pi


def mountain_car(time_limit: int | None = 200) -> Simulator:
    """A weak car must rock its way out of a valley (Moore, 1990). Each step pays -1, for at most `time_limit`.

    The state is (position, velocity), and the actions push left, coast and push right.
    """
    bounds = [(LEFT_WALL, RIGHT_WALL), (-TOP_SPEED, TOP_SPEED)]
    return Simulator(drive, bounds=bounds, actions=3, start=_in_the_valley, time_limit=time_limit)


def cart_pole() -> Simulator:
    """A cart must keep a pole upright (Barto, Sutton and Anderson, 1983). Each step pays 1, for at most 500.

    The state is (position, velocity, angle, angular velocity), and the actions push left and right.
    """
    bounds = [(-TRACK, TRACK), (-math.inf, math.inf), (-FALLEN, FALLEN), (-math.inf, math.inf)]
    return Simulator(balance, bounds=bounds, actions=2, start=_nearly_upright, time_limit=500)


def acrobot() -> Simulator:
    """A chain of two links must swing its tip up (Sutton, 1996). Each step short of that pays -1, for at most 500.

    The state is the two angles and their velocities, and the actions are the torques -1, 0 and 1 at the joint.
    """
    bounds = [(-math.pi, math.pi)] * 2 + [(-top, top) for top in TOP_SPINS]
    return Simulator(swing, bounds=bounds, actions=3, start=_hanging, time_limit=500)


def drive(state: Pair, action: int, rng: Random) -> tuple[Pair, float, bool]:
    """Mountain Car's step."""
    position, velocity = state
    velocity = _clipped(velocity + (ENGINE * (action - 1) - SLOPE * math.cos(3 * position)), TOP_SPEED)
    position = min(max(position + velocity, LEFT_WALL), RIGHT_WALL)
    if position == LEFT_WALL:
        velocity = max(velocity, 0.0)
    return (position, velocity), -1.0, position >= HILL_TOP and velocity >= 0


def balance(state: Four, action: int, rng: Random) -> tuple[Four, float, bool]:
    """CartPole's step, by Euler's method."""
    position, velocity, angle, spin = state
    sin = math.sin(angle)
    cos = math.cos(angle)
    shove = ((2 * action - 1) * PUSH + POLE_MASS * HALF_POLE * spin * spin * sin) / TOTAL_MASS
    turning = (GRAVITY * sin - cos * shove) / (HALF_POLE * (4 / 3 - POLE_MASS / TOTAL_MASS * cos * cos))
    acceleration = shove - POLE_MASS * HALF_POLE / TOTAL_MASS * turning * cos
    after = _ahead(state, (velocity, acceleration, spin, turning), TICK)
    return after, 1.0, abs(position + TICK * velocity) > TRACK or abs(after[2]) > FALLEN


def swing(state: Four, action: int, rng: Random) -> tuple[Four, float, bool]:
    """Acrobot's step, by the classic Runge-Kutta method."""
    torque = action - 1.0
    first = _swing_rates(state, torque)
    second = _swing_rates(_ahead(state, first, SWING_TICK / 2), torque)
    third = _swing_rates(_ahead(state, second, SWING_TICK / 2), torque)
    fourth = _swing_rates(_ahead(state, third, SWING_TICK), torque)
    rates = _ahead(_ahead(_ahead(first, second, 2.0), third, 2.0), fourth, 1.0)
    upper, lower, upper_spin, lower_spin = _ahead(state, rates, SWING_TICK / 6)
    is_up = -math.cos(upper) - math.cos(upper + lower) > 1
    after = _wrapped(upper), _wrapped(lower), _clipped(upper_spin, TOP_SPINS[0]), _clipped(lower_spin, TOP_SPINS[1])
    return after, 0.0 if is_up else -1.0, is_up


def _swing_rates(state: Four, torque: float) -> Four:
    """Each link has length, mass and moment of inertia 1, with its centre of mass in the middle."""
    upper, lower, upper_spin, lower_spin = state
    sin = math.sin(lower)
    cos = math.cos(lower)
    inertia = 3.5 + cos
    coupling = 1.25 + 0.5 * cos
    lower_pull = 0.5 * GRAVITY * math.sin(upper + lower)
    upper_pull = 1.5 * GRAVITY * math.sin(upper) + lower_pull - lower_spin * (0.5 * lower_spin + upper_spin) * sin
    driving = torque + coupling / inertia * upper_pull - 0.5 * upper_spin * upper_spin * sin - lower_pull
    lower_turning = driving / (1.25 - coupling * coupling / inertia)
    return upper_spin, lower_spin, -(coupling * lower_turning + upper_pull) / inertia, lower_turning


def _ahead(state: Four, rates: Four, time: float) -> Four:
    a, b, c, d = state
    return a + time * rates[0], b + time * rates[1], c + time * rates[2], d + time * rates[3]


def _clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def _wrapped(angle: float) -> float:
    return _clipped(angle - 2 * math.pi * math.floor(angle / (2 * math.pi) + 0.5), math.pi)


def _in_the_valley(rng: Random) -> Pair:
    return rng.uniform(-0.6, -0.4), 0.0


def _nearly_upright(rng: Random) -> Four:
    return _near_zero(rng, 0.05)


def _hanging(rng: Random) -> Four:
    return _near_zero(rng, 0.1)


def _near_zero(rng: Random, limit: float) -> Four:
    return (
        rng.uniform(-limit, limit),
        rng.uniform(-limit, limit),
        rng.uniform(-limit, limit),
        rng.uniform(-limit, limit),
    )
