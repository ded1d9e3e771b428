"""The front end's typing against the model's, on programs given as source text."""
