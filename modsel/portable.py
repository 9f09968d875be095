"""Pickling for whatever holds the user's own code."""

import pickle

lazy import cloudpickle


class Portable:
    """Its attributes pickle even where they are modules, lambdas or local functions."""

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.__dict__)

    def __setstate__(self, state: bytes) -> None:
        self.__dict__.update(pickle.loads(state))
