"""What can be concluded from a log: its best policy, with intervals."""
