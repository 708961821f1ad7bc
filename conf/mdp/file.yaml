name: file
path: ???  # .csv, .parquet or .npz
start: null  # a state's label
layout: null  # ass for an .npz with P[a,s,s']
