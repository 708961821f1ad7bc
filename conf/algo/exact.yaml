# Solves the model, with no training
name: exact
