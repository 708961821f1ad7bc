"""What a trajectory earns while it learns, added up in the loop."""

from torchq.kernel import Array, Num, Part, index, real, where
from torchq.rules.transition import Moment

UNKNOWN = -1  # in place of the step at which an episode began


class Tally(Part):
    """This one keeps nothing, and so costs nothing."""

    def earn(self, run: Num, reward: Num) -> None:
        """Called at each step."""

    def close(self, now: Moment, is_whole: bool) -> None:
        """Called when an episode is over. It is not whole if the run was only taken out of a trap."""


class Earnings(Tally):
    """Each field is [runs], in the user's sign. The host empties the sums at each recorded point."""

    sign: float  # that turns the sampler's rewards into the user's
    running: Array  # the return of the episode so far
    began: Array  # the step count before its first step
    # The sums.
    banked: Array  # all that was earned and is not in `running`
    closed: Array  # episodes, whole or not
    wholes: Array
    returns: Array  # of the whole episodes
    lengths: Array
    # Of every whole episode, while there is room. The last column takes all the others.
    kept: Array
    each_return: Array  # [runs, room + 1]
    each_length: Array

    def earn(self, run: Num, reward: Num) -> None:
        self.running[index(run)] += self.sign * reward

    def close(self, now: Moment, is_whole: bool) -> None:
        run = index(now.run)
        earned = self.running[run]
        length = real(now.time - self.began[run])
        counts = (self.began[run] != UNKNOWN) & is_whole
        room = self.each_return.shape[1] - 1
        is_kept = counts & (self.kept[run] < room)
        place = index(where(is_kept, self.kept[run], room))
        self.each_return[run, place] = earned
        self.each_length[run, place] = length
        self.kept[run] += is_kept
        self.banked[run] += earned
        self.closed[run] += 1.0
        self.wholes[run] += real(counts)
        self.returns[run] += real(counts) * earned
        self.lengths[run] += real(counts) * length
        self.running[run] = 0.0
        self.began[run] = now.time
