"""Machine maintenance from a log: when to service, and how sure the records make us.

maintenance.csv holds 3,000 simulated weeks of one machine, with its own column names.
"""

from pathlib import Path

import torchq as tq

names = {"state": "condition", "action": "decision", "next_state": "next week"}
fit = tq.fit(tq.Log.load(Path(__file__).with_name("maintenance.csv"), columns=names), gamma=0.999)

low, high = fit.average_interval(0.95)
print(f"Average cost under the best policy: {fit.average:.1f} a week (95% interval {low:.1f} to {high:.1f})")
for (condition, action), undecided in zip(fit.recommendations.items(), fit.undecided(0.95), strict=True):
    print(f"{condition}: {action}{' (the log cannot tell yet)' if undecided else ''}")
