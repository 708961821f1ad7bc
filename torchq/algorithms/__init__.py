"""The learning rules, one per file, and the parts they share."""
