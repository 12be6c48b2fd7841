"""The members of a stack that learn p(k | x) directly."""
