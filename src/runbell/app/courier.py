"""Where a daemon of version 0.1 that is still running starts `notifier.py`."""

import sys

from runbell.app.notifier import main
from runbell.base.home import Home

if __name__ == "__main__":
    main(Home(sys.argv[1]))
