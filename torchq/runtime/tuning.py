"""The step size that an agent ends up with."""

from dataclasses import dataclass

from torchq.rules.steps import Schedule

FROM_USER = "as given"
FROM_MODEL = "from the true model"
MODEL_FREE = "needs no model"
FROM_SAMPLES = "tuned from each run's own samples"


@dataclass(frozen=True)
class Tuning:
    """The schedule for each sampling, and where it came from."""

    trajectory: Schedule
    sync: Schedule
    source: str
    end_share: float = 1.0  # how far Q is recovered from the end state, not the baseline; less only in old checkpoints

    @classmethod
    def both(cls, schedule: Schedule, source: str) -> Tuning:
        """One schedule for both samplings."""
        return cls(schedule, schedule, source)

    def schedule(self, synchronous: bool) -> Schedule:
        """The schedule for a sampling."""
        return self.sync if synchronous else self.trajectory
