"""x"""


def bench(): ...
