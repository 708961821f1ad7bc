# Relative maxmin Q-learning
name: relmaxmin
tables: 2
