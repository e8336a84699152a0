"""Around a prediction: reading new rows, its interval, and whether training determines it."""
