"""Point estimates, and what is derived from them."""
