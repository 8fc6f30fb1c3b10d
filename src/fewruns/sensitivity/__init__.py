"""A surrogate or a cheap function to moments and sensitivity indices, with intervals."""
