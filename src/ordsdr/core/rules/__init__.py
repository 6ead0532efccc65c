"""What predicts the response from the scores."""
