"""The fast solvers. Each is a generator of iterates; whether one is good enough is for the certificate to say."""
