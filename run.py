"""`python run.py algo=relq gamma=0.9999`; see `python run.py --help`."""

from torchq.app.cli import program

if __name__ == "__main__":
    program()
