name: gym
id: ???
live: false  # true plays the environment even if it publishes its model
options: {}  # for gymnasium.make, as in +mdp.options.is_slippery=false
