"""Python loads this by itself when its folder is on PYTHONPATH, so the product needs no test hooks."""

import os

if "TEST_TRIPWIRES" in os.environ:
    import tripwires

    tripwires.install(os.environ["TEST_TRIPWIRES"])

if "TEST_CLOCK_SHIFT" in os.environ:
    import shifted_clock

    shifted_clock.install(os.environ["TEST_CLOCK_SHIFT"])
