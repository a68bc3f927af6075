"""What a user of another tool would write. Each runs as a process of its own, and imports nothing of ours."""
