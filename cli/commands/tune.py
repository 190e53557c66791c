"""x"""


def tune(): ...
