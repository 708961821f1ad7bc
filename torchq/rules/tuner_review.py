"""What a self-tuning gain does between two blocks, on the host. Each lane is reviewed from its own numbers alone."""

import math

import numpy as np
import torch

from torchq.hints import Flags, Floats
from torchq.kernel import length
from torchq.kernel.compiler import jit
from torchq.kernel.host import as_arrays
from torchq.kernel.pool import shared_out
from torchq.rules import reviews
from torchq.rules.baselines import EndAsReference, NoBaseline, gradients
from torchq.rules.gains import PairGain
from torchq.rules.rule import Rule
from torchq.rules.self_tuning import AIM, HELD_STEP, LEAST_GAIN, OUT_OF_REACH, SelfTuning, known_gain
from torchq.rules.transition import Moment, Progress, Transition
from torchq.rules.tuners import Probing
from torchq.values.layout import Layout

MIXED_IN = 0.3  # of the weights' last move, beside a probe of length 1
RELATIVE_FROM = 8  # sweeps with no termination, after which a relative rule takes its problem to be continuing
AT_THE_CAP = 50  # sweeps at first, in which large steps shed a start that is far off
TINY = 1e-300

# The Newton step on the constant.
LIFT_FROM = 300  # sweeps
TRUSTED = 0.5  # of the largest value; the step from a policy that loops by mistake would be far too long
FLAT = 0.5  # the least ratio between the greedy pairs' entries of a probe that counts as constant
LEAK_MEMORY = 0.8  # from one review to the next
PRIOR_LEAK = 5  # terminations, which keep the first steps small


def review(rule: Rule, tuner: Probing, progress: Progress, layout: Layout, tables: int) -> None:
    """Sets each lane's gain for the next block. Each run has that many `tables`, which share its samples."""
    schedule = rule.gain.schedule
    assert isinstance(schedule, SelfTuning)
    baseline = rule.baseline
    if isinstance(baseline, EndAsReference):
        tuner.probe[:, layout.end] = 0  # the reference has no error
        if progress.sweeps >= RELATIVE_FROM:
            baseline.relative.copy_(~baseline.ended)
        if length(tuner.may_lift):
            _lift(rule, tuner, baseline, progress, layout)
    per_pair = isinstance(rule.gain, PairGain)
    cap = schedule.cap(progress.sweeps / tables if per_pair else progress.steps)
    least = LEAST_GAIN / tuner.caution
    with as_arrays(tuner.inverse_gain, tuner.wanted) as (inverse_gain, wanted):
        if progress.sweeps <= reviews.WARM_UP:
            gain = 1 / inverse_gain
            rate = _renew_probes(rule, tuner, gain, progress, layout)
            asked = AIM / np.maximum(rate, TINY)
            gradual = np.clip(asked, gain / reviews.GROWTH, gain * reviews.GROWTH**2)
            wanted[:] = np.where(np.isnan(rate), wanted, np.where(gradual > cap, asked, gradual))
            wanted[(wanted > OUT_OF_REACH * cap) | (progress.sweeps < AT_THE_CAP)] = math.inf
        ceiling = np.full(len(wanted), cap)
        if isinstance(baseline, NoBaseline) and isinstance(rule.gain, PairGain) and rule.gamma < 1:
            never_ended = (rule.gain.visits[:, layout.end] == 0).cpu().numpy()
            wanted[never_ended] = known_gain(rule.gamma)
            ceiling[never_ended] = max(cap, HELD_STEP * schedule.scale * progress.sweeps / tables)
        inverse_gain[:] = 1 / np.maximum(np.minimum(wanted, ceiling), least)


def _renew_probes(rule: Rule, tuner: Probing, gain: Floats, progress: Progress, layout: Layout) -> Floats:
    """Returns each probe's rate of decay for a unit of step size, or NaN if it was 0, and readies it to go on."""
    weights = rule.values.weights.cpu().numpy()
    slopes = gradients(rule.baseline, rule.values.weights).cpu().numpy()
    now = np.empty(len(weights))
    with as_arrays(tuner.probe, tuner.before, tuner.total, tuner.squares, tuner.exposure) as arrays:
        probe, before, level, squares, exposure = arrays
        was = squares.copy()
        shared_out(_renew, (weights, slopes, layout.end, probe, before, level, squares, now), len(now), weights.size)
        with np.errstate(all="ignore"):
            if isinstance(rule.gain, PairGain):
                rate = (was - now) / exposure / 2
            else:  # the steps of all pairs fall together, so the rate includes how often they are visited
                offset = tuner.caution * gain
                steps_sum = gain * np.log((progress.steps + offset) / (reviews.last_review(progress) + offset))
                rate = np.log(was / now) / steps_sum / 2
        rate[exposure == 0] = np.nan
        exposure[:] = 0
    unit = rule.baseline.unit(slice(None)) * torch.ones_like(tuner.total)
    tuner.total.div_(unit.masked_fill(unit == 0, 1))  # `_renew` left the level there
    return rate


@jit
def _renew(
    weights: Floats,
    slopes: Floats,
    end: int,
    probe: Floats,
    before: Floats,
    level: Floats,
    squares: Floats,
    found: Floats,
    first: int,
    last: int,
) -> None:
    """Scales each probe to length 1, and mixes in the weights' last move, so that it follows what still matters.

    `found` gets the sum of squares that it had.
    """
    for lane in range(first, last):
        own = 0.0
        moved = 0.0
        overlap = 0.0
        for k in range(weights.shape[1]):
            move = weights[lane, k] - before[lane, k] if k != end and weights[lane, k] > -np.inf else 0.0
            before[lane, k] = move
            own += probe[lane, k] ** 2
            moved += move**2
            overlap += move * probe[lane, k]
        found[lane] = own
        kept = 1 / math.sqrt(own) if own > TINY else 0.0
        mixed = math.copysign(MIXED_IN / math.sqrt(moved), overlap) if moved > TINY else 0.0
        total = 0.0
        size = 0.0
        for k in range(weights.shape[1]):
            entry = kept * probe[lane, k] + mixed * before[lane, k]
            probe[lane, k] = entry
            before[lane, k] = weights[lane, k]
            total += slopes[lane, k] * entry
            size += entry**2
        level[lane] = total
        squares[lane] = size


def _lift(rule: Rule, tuner: Probing, baseline: EndAsReference, progress: Progress, layout: Layout) -> None:
    """Where episodes are long, the error is slowest along the constant, too slow for any gain. It takes a Newton step.

    That is safe only where the probe has shown the slow direction to be the constant.
    """
    tuner.past_leaks.mul_(LEAK_MEMORY).add_(tuner.leaks)
    too_slow = tuner.leaks < AIM * tuner.inverse_gain * tuner.samples
    if too_slow.any():
        lanes = too_slow.nonzero()[:, 0]
        newton = tuner.errors / (tuner.past_leaks + PRIOR_LEAK)
        rise = newton.clamp(-tuner.longest_lift, tuner.longest_lift)[lanes]
        end = torch.full_like(lanes, tuner.end)
        at_the_end = Transition(end, 0 * end, 0.0, end, rule.values.pair(end, 0))
        rule.nudge(Moment(lanes, progress.steps, None), at_the_end, -rise)
        baseline.held[lanes] += (1 - rule.gamma) * rise
    for sums in tuner.errors, tuner.leaks, tuner.samples:
        sums.zero_()
    if progress.sweeps == reviews.WARM_UP:  # an episode that outlasts the probe is long, if it ever ends
        tuner.flat.logical_or_(~baseline.ended)
    judging = progress.sweeps <= reviews.WARM_UP
    watched = baseline.ended & (tuner.flat | judging)
    if progress.sweeps >= LIFT_FROM and watched.any():
        assert isinstance(rule.gain, PairGain)
        tables = [tensor.cpu().numpy() for tensor in (rule.values.weights, rule.gain.visits, tuner.probe, watched)]
        with as_arrays(tuner.flat, tuner.greedy, tuner.longest_lift) as results:
            arguments = *tables, layout.space.n_states, length(rule.values.actions), judging, *results
            shared_out(_mark_greedy, arguments, len(watched), tuner.probe.numel())


@jit
def _mark_greedy(
    weights: Floats,
    visits: Floats,
    probe: Floats,
    watched: Flags,
    n_states: int,
    n_actions: int,
    judging: bool,
    flat: Flags,
    greedy: Flags,
    longest_lift: Floats,
    first: int,
    last: int,
) -> None:
    """Marks the greedy pairs of the watched lanes whose probe is flat. With `judging`, it decides again which are."""
    for lane in range(first, last):
        if not watched[lane]:
            continue
        low = np.inf
        high = -np.inf
        largest = 0.0
        for state in range(n_states):
            best = state * n_actions
            for pair in range(best, best + n_actions):
                greedy[lane, pair] = False
                best = pair if weights[lane, pair] > weights[lane, best] else best
            if visits[lane, best]:
                greedy[lane, best] = True
                low = min(low, probe[lane, best])
                high = max(high, probe[lane, best])
                largest = max(largest, abs(weights[lane, best] - weights[lane, n_states * n_actions]))
        if judging:
            flat[lane] = low > FLAT * high > 0 or high < FLAT * low < 0
        longest_lift[lane] = TRUSTED * largest if flat[lane] else 0.0
        for pair in range(0 if longest_lift[lane] else n_states * n_actions):
            greedy[lane, pair] = False
