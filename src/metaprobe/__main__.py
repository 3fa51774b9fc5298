from metaprobe.cli import main

main()
