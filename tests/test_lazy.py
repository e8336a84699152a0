import gc
import weakref

import pytest

from truefit.lazy import uncollected


class Loop:
    def __init__(self):
        self.itself = self


def test_garbage_from_before_an_uncollected_import_can_still_be_collected():
    loop = weakref.ref(Loop())
    with pytest.raises(ImportError), uncollected():
        raise ImportError
    assert gc.isenabled()
    gc.collect()
    assert loop() is None


def test_a_collector_that_was_off_stays_off():
    gc.disable()
    try:
        with uncollected():
            pass
        assert not gc.isenabled()
    finally:
        gc.enable()
