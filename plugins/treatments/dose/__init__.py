"""A treatment that is an amount. Within this package, doses are scaled from 0 to 1."""
