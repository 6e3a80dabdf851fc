def add(a, b):  # TODO: sign -> plus
    return a - b
