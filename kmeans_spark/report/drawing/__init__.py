"""Figures as Plotly's JSON. Plain dictionaries, since importing Plotly's classes would slow every fit."""
