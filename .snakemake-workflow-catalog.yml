usage:
  mandatory-flags:
    desc: The workflow imports the metaprobe library, so install this repository with pip first.
  software-stack-deployment:
    conda: true
  report: true
