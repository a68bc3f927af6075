"""From columns to points: choice, encoding, missing values and scaling."""
