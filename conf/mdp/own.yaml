# What mdp=shop.py:shop stands for
name: own
path: ???  # shop.py:shop runs that file, and takes its tq.MDP or tq.Simulator named shop
options: {}  # if that name is a function that makes one, as in +mdp.options.price=5
