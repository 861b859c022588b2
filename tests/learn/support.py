"""What the tests of the learner share."""

import pytest

from aces_gym.learn import train


def stopped(out, at=0.5, **options):
    """The folder of a training that Ctrl-C has stopped at this share of its budget."""

    def stop(point, share):
        if share >= at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(out, progress=stop, **options)
    return out
