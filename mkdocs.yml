site_name: gramfield
site_description: Time series as images, models and alarms
use_directory_urls: false

theme:
  name: readthedocs

hooks: [docs/reference.py]
exclude_docs: |
  *.py
  __pycache__/

nav:
  - Overview: index.md
  - Whole jobs:
      - From vibration to a live model: vibration.md
      - From metrics to a backtested alarm: alarms.md
      - From a log to a forecast: forecasting.md
      - Filling gaps: gaps.md
  - Guides:
      - Reading files: reading.md
      - Recordings and windows: recordings.md
      - Classifying and regressing: models.md
      - Explaining a prediction: explanations.md
      - Live signals: streams.md
      - Anomalies: anomalies.md
      - Drawing images: encodings.md
      - Training a vision model: vision.md
      - Exporting images: export.md
      - Saving models: saved-models.md
      - The command line: command-line.md
      - Public data sets: datasets.md
      - Moving from pyts: pyts.md
  - Background:
      - Accuracy: accuracy.md
      - Benchmarks: benchmarks.md
      - How the features work: features.md
      - The paper's method: paper.md
      - Architecture: architecture.md
  - API reference:
      - gramfield: reference/gramfield.md
      - gramfield.datasets: reference/gramfield.datasets.md
      - gramfield.plot: reference/gramfield.plot.md
      - Returned objects: returned-objects.md

# `make docs` builds with --strict, which turns each of these warnings into a failure.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
