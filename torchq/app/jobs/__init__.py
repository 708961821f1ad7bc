"""The kinds of job (training, fitting a log, predicting), and what they need: agents, resources, checkpoints."""
