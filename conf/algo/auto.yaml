# What is best for the source; see docs/configuration.md
name: auto
