import sys
from pathlib import Path

from runbell.run.folder import RunFolder
from runbell.run.supervisor import supervise

supervise(RunFolder(Path(sys.argv[1])))
