"""What can be concluded from a log: what to do, and what that is worth."""
