# a table, or mixed_tiles for continuous states
name: auto
