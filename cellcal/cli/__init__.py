"""One file per command. Heavy modules are imported when a command runs, so --help is quick."""
