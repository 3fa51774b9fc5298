site_name: metaprobe
strict: true
use_directory_urls: false # so that the site opens from a folder, with no server
exclude_docs: "*.py\n__pycache__/"
hooks: [docs/generated_pages.py]
validation: { omitted_files: warn, anchors: warn, unrecognized_links: warn }
theme: { name: readthedocs, highlightjs: false }
extra_css: [site.css]
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: { noclasses: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/true_defaults.py]
            docstring_style: numpy
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            inherited_members: true
            members_order: source
            filters: ["!^_"]
nav:
  - index.md
  - tutorial.md
  - Questions:
      [probes.md, interventions.md, patching.md, monitors.md, separability.md, audit.md, distributions.md, predict.md]
  - Inputs: [own-data.md, splits.md, models.md, origins.md, corpora.md, config.md, directprobe.md]
  - Running: [report.md, outputs.md, clusters.md]
  - Evidence: [method.md, results.md, ambiguity.md, benchmarks.md]
  - Reference: [api.md, tables.md, changelog.md, architecture.md]
