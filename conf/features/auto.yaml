# a table, or a small basis for continuous observations
name: auto
