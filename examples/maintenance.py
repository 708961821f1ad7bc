"""Machine maintenance from a log: when to service, and how sure the records make us.

maintenance.csv holds 3,000 simulated weeks of one machine, with its own column names.
"""

from pathlib import Path

import torchq as tq

names = {"state": "condition", "action": "decision", "next_state": "next week"}
fit = tq.fit(tq.Log.load(Path(__file__).with_name("maintenance.csv"), columns=names), gamma=1)

for condition, action in fit.recommendations.items():
    print(f"{condition}: {action}")
saving = fit.improvement()
print(f"Cost a week: {fit.evaluate().value:.1f}, against {fit.evaluate(fit.behaviour).value:.1f} today")
print(f"Saving a week: {saving.value:.1f} (95% interval {saving.low:.1f} to {saving.high:.1f})")
