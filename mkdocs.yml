site_name: curvetest
site_description: Gaussian-process tests for questions about curves
theme: readthedocs
extra_css: [tables.css]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Questions:
      - equality.md
      - monotonicity.md
      - convexity.md
      - trend.md
      - periodicity.md
      - change.md
      - proportionality.md
      - proportional-hazards.md
      - equal-hazards.md
      - fit.md
  - Using it:
      - options.md
      - reporting.md
      - command.md
      - files.md
      - screening.md
      - circadian.md
      - trial.md
      - water-quality.md
      - hourly.md
      - dose-response.md
      - coming-from.md
      - api.md
  - How it works:
      - methods.md
      - scorecard.md
      - screen-rates.md
      - speed.md
      - architecture.md
  - The source documents:
      - published.md
      - toolkit.md
      - reproduction.md
