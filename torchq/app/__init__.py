"""The command line: settings, jobs, output files, figures and tracking."""
