name: file
path: ???  # .csv, .parquet, .xlsx or .npz
start: null  # a state's label
layout: null  # ass for an .npz with P[a,s,s']
