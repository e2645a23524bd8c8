"""A simulated league."""
