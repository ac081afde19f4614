site_name: sureops
site_dir: build/site
use_directory_urls: false # So that the site can be read from disk.
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: /source/

theme:
  name: material
  font: false

hooks:
  - docs/hooks/reference.py
  - docs/hooks/linked_files.py

nav:
  - Home: index.md # The README.
  - Using it:
      - tutorial.md
      - packages.md
      - models.md
      - pyg.md
      - mmcv.md
      - accelerate.md
      - examples.md
      - glossary.md
      - cli.md
      - errors.md
      - migration.md
      - cuda.md
      - deploy.md
  # hooks/reference.py completes these two.
  - Operators: []
  - API reference:
      - api/index.md
  - performance.md
  - limits.md
  - Developing it:
      - architecture.md
      - testing.md
      - source/CONTRIBUTING.md

validation:
  anchors: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false # Read the source, so that the docs need no build.
            docstring_style: numpy
            docstring_section_style: list
            members: false
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
