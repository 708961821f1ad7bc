"""The model, its importers and the structure of its chains."""
