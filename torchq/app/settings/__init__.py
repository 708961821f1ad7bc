"""From the command line and YAML files to checked, typed settings. Nothing here imports torch."""
