def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
