"""The command line. `cli` starts Hydra, and `dispatch` sends each job to the code for its kind."""
