# Maxmin Q-learning
name: maxmin
tables: 2
