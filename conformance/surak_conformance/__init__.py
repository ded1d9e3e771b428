"""The compiler held against the models, on enumerated and generated programs."""
