"""What a program's devices say to each other, why they do, and whether its ranks agree."""
