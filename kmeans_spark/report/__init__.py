"""What a fit found: figures as plain data, then drawing."""
