"""What a model is fed: the tensors that the user gave, and made-up ones that break things."""
