name: Uniform
