"""What the commands, the dashboard and the report share: safe text, plain words and plots."""
