import sys

from kubedag.cli import main

sys.exit(main())
