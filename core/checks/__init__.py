"""The interface of checks, what they read, and the running of them."""
