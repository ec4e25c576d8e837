from takt_cli.main import main

main(prog_name="takt")
