"""All that knows what earlier releases stored.

Nothing below this package imports it. It is reached only where a study is opened: by the workflow,
which hands it to the pipeline, and by `load_results` and `load_setting`.
"""
