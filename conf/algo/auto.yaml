# What is best for the source: relq for a built-in model, exact for a model file, and empirical for Gymnasium
name: auto
