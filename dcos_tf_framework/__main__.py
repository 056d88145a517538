from .cli import main

main(prog_name="dcos-tf")
