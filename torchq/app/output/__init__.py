"""What a job leaves: its `Result`, published to the terminal, the folder, the report and W&B."""
