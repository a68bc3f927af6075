"""Assigners that find their own prices or cutoff: size limits, and trimming."""
