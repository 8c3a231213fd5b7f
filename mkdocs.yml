site_name: statmodels_lite
theme: readthedocs
nav:
  - index.md
  - classification.md
  - diagnostics.md
  - comparing-groups.md
  - effects.md
  - shrinkage.md
  - mixed.md
  - models.md
  - from-r.md
  - formulas.md
  - data.md
  - large-data.md
  - scikit-learn.md
  - examples.md
  - reference.md
  - saved-format.md
  - performance.md
  - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
