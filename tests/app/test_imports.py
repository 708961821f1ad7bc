"""The library stands without the command line's packages."""

import subprocess
import sys


def test_the_library_imports_no_application_packages():
    code = (
        "import sys, torchq as tq; [getattr(tq, name) for name in tq.__all__]; "
        "print({'hydra', 'wandb', 'gymnasium', 'matplotlib'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "set()"
